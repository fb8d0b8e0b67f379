// Passes tasks and markers on to AMD's profilers.
#pragma once

#include "core/sink.h"

namespace collector {

// `target` is "auto", "omnitrace", "rocprof-sys" or "roctx".
std::shared_ptr<Sink> make_forward_sink(const std::string& target);

}  // namespace collector
