// The default output: one packed file per process.
#pragma once

#include "sinks/file_sink.h"

namespace collector {

// The file is made at the first event, so a process that records nothing leaves nothing.
std::shared_ptr<FileSink> make_packed_sink(const Settings& settings);

}  // namespace collector
