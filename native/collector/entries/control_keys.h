// SEA's control keys, such as "__sea_cut". A program gives one as the key of string metadata, and
// the Python package passes one to pyittbind_collector_control.
#pragma once

#include <string_view>

namespace collector {

// Acts on a control key. Returns false if `key` is not one.
bool control(std::string_view key, std::string_view value);

inline bool may_be_control_key(std::string_view key) { return key.substr(0, 6) == "__sea_"; }

}  // namespace collector
