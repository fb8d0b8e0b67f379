// Writes everything in a process's SEA folder except the .sea files.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/event.h"

namespace collector::sea {

// Each method that returns false has left the reason in errno.
class Folder {
 public:
  bool create(const std::string& prefix);
  const std::string& path() const { return path_; }

  bool define(const Event& definition);

  // Writes a name's file when the name is first used. It waits until then because each file takes a
  // whole disk block.
  bool use_name(const Name* name);
  bool use_function(uint64_t address);
  bool name_thread(uint32_t tid, std::string_view name);

  // Returns the domain's directory, creating it if needed, or an empty text on failure.
  const std::string& directory_of(const Domain* domain);

  bool set_rank(int32_t rank);
  bool write_memory_statistics();
  void note(const std::string& message);

  uint64_t size_of_names() const { return size_of_names_; }

 private:
  bool write(const std::string& name, std::string_view bytes) const;
  bool define_module(uint64_t lowest, const std::string& module) const;
  bool define_track(const Track& track) const;

  std::string path_;
  std::vector<bool> names_written_;
  std::set<uint64_t> functions_written_;
  uint64_t size_of_names_ = 0;
  std::map<const Domain*, std::string> directories_;
  std::set<std::string> taken_;
  std::string notes_;
  int32_t rank_ = -1;
};

}  // namespace collector::sea
