// The output in the folder format of Intel's SEA collector.
#pragma once

#include "core/settings.h"
#include "core/sink.h"

namespace collector {

std::shared_ptr<Sink> make_sea_sink(const Settings& settings);

}  // namespace collector
