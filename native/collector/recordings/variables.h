// Parses the environment variables that give a recording its settings. The Python package checks
// its options with this parser too.
#pragma once

#include <functional>

#include "core/settings.h"

namespace collector {

// Returns null if the value was taken, and otherwise a description of what was expected.
const char* apply_setting(Settings& settings, std::string_view variable, std::string_view value);

// Gets each variable's value from `look_up`, which returns null for one that is not set. Appends a
// message to `problems` for each value that cannot be parsed.
Settings read_settings(const std::function<const char*(const char* variable)>& look_up,
                       std::vector<std::string>& problems);

// Sets the variables that hold paths, with `suffix` added to their names, to the paths in these
// settings. Those are absolute, so a child process finds them from any directory.
void update_path_variables(const Settings& settings, const std::string& suffix);

}  // namespace collector
