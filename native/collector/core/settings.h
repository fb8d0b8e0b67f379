// A recording's settings. recordings/variables.cpp lists the environment variable for each.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "packed_format.h"

namespace collector {

struct Settings {
  std::string output, sea, filter_file, ftrace_marker, forward;
  std::vector<std::string> include, exclude;
  uint64_t ring_ns = 0;
  uint64_t ring_size = 0;
  uint64_t max_size = uint64_t{4} << 30;
  uint64_t autocut_size = 0;
  // See `job` in docs/format.md.
  uint64_t job = 0;
  uint32_t features = 0;
  // The version of the packed format to write. No environment variable sets it.
  uint32_t format = packed::kVersion;
  bool paused = false;
  bool nvtx = true;
  bool verbose = false;
};

}  // namespace collector
