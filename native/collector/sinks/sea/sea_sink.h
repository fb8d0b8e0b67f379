// The sink that writes the folder format of Intel's SEA collector. In this folder's comments, "the
// converter" is SEA's own tool for reading that format.
#pragma once

#include "sinks/file_sink.h"

namespace collector {

std::shared_ptr<FileSink> make_sea_sink(const Settings& settings);

}  // namespace collector
