// Prints the collector's messages on standard error.
#pragma once

#include <string>

namespace collector {

// Remembers which file descriptor 2 is now, so that `say` can tell if the host replaces it.
void remember_stderr();

// Prints one line. It prints nothing if the host has since reused descriptor 2 for another file,
// because the line would corrupt that file.
void say(const std::string& message);

}  // namespace collector
