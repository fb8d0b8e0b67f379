// A recording's settings, and the one parser of the variables that give them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace collector {

struct Settings {
  std::string output, sea, filter_file, ftrace_marker, forward;
  std::vector<std::string> include, exclude;
  uint64_t ring_ns = 0;
  uint64_t ring_size = 0;
  uint64_t max_size = uint64_t{4} << 30;
  uint64_t autocut_size = 0;
  uint32_t features = 0;
  bool paused = false;
  bool verbose = false;
};

// Null if the value was taken, or else what was expected.
const char* apply_setting(Settings& settings, std::string_view variable, std::string_view value);

// Appends a message to `problems` for each value that cannot be parsed.
Settings read_settings(const std::function<const char*(const char* variable)>& look_up,
                       std::vector<std::string>& problems);

}  // namespace collector
