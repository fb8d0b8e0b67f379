// What the collector says on stderr.
#pragma once

#include <string>

namespace collector {

// Takes today's descriptor 2 to be the real stderr.
void remember_stderr();

// Prints one line, unless the host has since given descriptor 2 to another file.
void say(const std::string& message);

// Says it once, and notes it in every trace that is being written.
void warn(const std::string& message);

// The text of errno.
std::string last_error();

}  // namespace collector
