// Lays out values as one NVTX payload, and registers the schema that describes it.
#pragma once

#include <optional>

#include "sinks/forward/back_end.h"
#include "sinks/forward/nvtx/tool.h"

namespace collector::forward {

class NvtxRecord {
 public:
  // A `domain` of 0 means that the tool does not follow this process, and must get no schema.
  NvtxRecord(const NvtxTool& tool, nvtx::Handle domain, uint32_t pid)
      : tool_(tool), domain_(domain), pid_(pid) {}

  // These two describe an event that is sent after its time. `role` is one of Entry's flags.
  void add_time(uint64_t role, uint64_t time);
  void add_name(const Name* name, nvtx::Handle registered);

  void add_arguments(const std::vector<Argument>& arguments);

  // The result lasts as long as this object. It is empty if the tool cannot take the record.
  std::optional<nvtx::Record> finish(nvtx::Schema::Event event = nvtx::Schema::kNoEvent);

 private:
  void add(nvtx::Entry entry, std::string_view bytes);
  void add_text(nvtx::Entry entry, std::string_view text);

  const NvtxTool& tool_;
  const nvtx::Handle domain_;
  const uint32_t pid_;
  std::vector<nvtx::Entry> entries_;
  std::string bytes_;
};

}  // namespace collector::forward
