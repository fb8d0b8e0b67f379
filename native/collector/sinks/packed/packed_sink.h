// The default sink, which writes one packed file for each process.
#pragma once

#include "sinks/file_sink.h"

namespace collector {

// The file is created at the first event, so a process that records nothing leaves no file.
std::shared_ptr<FileSink> make_packed_sink(const Settings& settings);

}  // namespace collector
