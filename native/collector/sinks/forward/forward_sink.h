// The sink that passes tasks and markers on to another profiler while the program runs.
#pragma once

#include "core/sink.h"

namespace collector {

// `target` is a value of PYITTBIND_FORWARD that forward::is_target accepts.
std::shared_ptr<Sink> make_forward_sink(const std::string& target);

}  // namespace collector
