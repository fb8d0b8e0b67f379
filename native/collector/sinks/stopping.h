// What a sink says when it cannot go on.
#pragma once

#include <string>

#include "base/stderr.h"
#include "core/settings.h"

namespace collector {

inline std::string size_limit_reached(const Settings& settings) {
  return "it reached the limit of " + std::to_string(settings.max_size) +
         " bytes (raise PYITTBIND_MAX_SIZE, or use a ring)";
}

// Says it on stderr, and returns the note for the trace.
inline std::string report_stop(const std::string& path, const std::string& cause) {
  say("cannot record into " + path + ": " + cause + "; the program goes on unrecorded");
  return "recording stopped early, and the rest is missing: " + cause;
}

}  // namespace collector
