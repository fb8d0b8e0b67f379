// Keeps the begins that a ring is about to overwrite, so that a crash can still name their tasks.
#pragma once

#include <string>
#include <vector>

#include "sinks/sea/sea_file.h"

namespace collector::sea {

class OpenTasks {
 public:
  // Takes every record that is written.
  void follow(const Record& record);

  // Writes the begins of what was open when the half that stays began. On failure errno has the
  // reason. SEA's converter passes over this file, and finds those tasks' names on their ends.
  bool save(const std::string& path);

 private:
  std::vector<Record> now_, at_last_switch_;
};

}  // namespace collector::sea
