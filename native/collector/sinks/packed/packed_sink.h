// The default output: one packed file per process.
#pragma once

#include "core/settings.h"
#include "core/sink.h"

namespace collector {

// The file is made at the first event, so a process that records nothing leaves nothing.
std::shared_ptr<Sink> make_packed_sink(const Settings& settings);

}  // namespace collector
