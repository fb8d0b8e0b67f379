// What the sinks that write a trace to disk have in common.
#pragma once

#include <string>

#include "base/stderr.h"
#include "core/settings.h"
#include "core/sink.h"

namespace collector {

// SEA's control keys act on these sinks only. The methods are called with the Lock held.
class FileSink : public Sink {
 public:
  // Starts a new part of the trace, with this name, at this time.
  virtual void cut(const std::string& name, uint64_t time) = 0;

  // Creates the trace, if it has had no event yet and other processes need something from it.
  virtual void create_for_others() {}

  // From now on the trace keeps only the latest `period_ns` nanoseconds, or everything if it is 0.
  virtual void set_ring(uint64_t period_ns) = 0;

  // Corrects the rank in the trace, if that has been created. It is -1 if it is not known.
  virtual void set_rank(int32_t rank) = 0;
};

inline std::string size_limit_reached(const Settings& settings) {
  return "it reached the limit of " + std::to_string(settings.max_size) +
         " bytes (raise PYITTBIND_MAX_SIZE, or use a ring)";
}

// Says on stderr that the sink cannot go on, and returns the note that belongs in its trace.
inline std::string report_stop(const std::string& path, const std::string& cause) {
  say("cannot record into " + path + ": " + cause + "; the program goes on unrecorded");
  return "recording stopped early, and the rest is missing: " + cause;
}

}  // namespace collector
