// Names the packed files in a folder, and removes those of a ring that lie before its window. A
// process that has ended cannot remove its own file, so the job's other processes do.
#pragma once

#include <string>

#include "sinks/packed/changing_header.h"

namespace collector {

// `attempt` counts the names that were already taken.
std::string file_name(const packed::FileHeader& header, unsigned attempt);

// Looks at the files beside `own_path` that the same job wrote on this host. `now` is the time of a
// record that this process is about to write.
void remove_files_before_window(const std::string& own_path, ChangingHeader& own, uint64_t now);

}  // namespace collector
