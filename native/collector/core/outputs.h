// The sinks that are switched on, and the domains that each takes. The caller must hold the Lock.
#pragma once

#include <memory>
#include <vector>

#include "core/domain_filter.h"
#include "core/sink.h"

namespace collector {

// An output is a sink that is switched on, together with its filter.
struct Output {
  std::shared_ptr<Sink> sink;
  std::shared_ptr<const DomainFilter> filter;
  // The number of the recording or subscription that it belongs to.
  uint64_t owner = 0;
  // A later output may get the same bit, but never the same epoch.
  OutputSet bit = 0;
  uint32_t added_in_epoch = 0;
  bool takes_nvtx = true;
};

// Change this list only through recordings/output_changes.h, which tells the threads and domains.
std::vector<Output>& all_outputs();

template <class Visit>
void for_each_sink(Visit visit) {
  for (const Output& output : all_outputs()) visit(*output.sink);
}

OutputSet outputs_that_take(std::string_view domain);

// The filter from the environment applies to every output for as long as the process lives. So the
// domains that it rejects can be switched off in their handles, and clients then skip the calls.
void set_process_filter(std::shared_ptr<const DomainFilter> filter);
bool is_switched_off(std::string_view domain);

}  // namespace collector
