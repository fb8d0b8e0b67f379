// The output in the folder format of Intel's SEA collector.
#pragma once

#include "sinks/file_sink.h"

namespace collector {

std::shared_ptr<FileSink> make_sea_sink(const Settings& settings);

}  // namespace collector
