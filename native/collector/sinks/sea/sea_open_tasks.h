// Saves the begins of open tasks before a ring overwrites them, so that those tasks still have
// names after a crash.
#pragma once

#include <string>
#include <vector>

#include "sinks/sea/sea_file.h"

namespace collector::sea {

class OpenTasks {
 public:
  // Must be given every record that is written to the stream.
  void follow(const Record& record);

  // Call this when the ring switches files. It writes to `path` the begins of the tasks that were
  // open at the previous switch, which is where the remaining file starts. On failure errno has the
  // reason. The converter ignores this file, and takes those tasks' names from their ends.
  bool save(const std::string& path);

 private:
  std::vector<Record> now_, at_last_switch_;
};

}  // namespace collector::sea
