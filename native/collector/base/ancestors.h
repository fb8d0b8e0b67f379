// The processes that started this one.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace collector {

// The parent's pid comes first. There are fewer than `count` if the chain ends, or /proc hides it.
std::vector<uint32_t> ancestor_pids(size_t count);

// Returns a number that is the same for all processes that have inherited `variable` from one
// process, and differs each time that process is started again. It is 0 without /proc.
uint64_t first_process_with(std::string_view variable);

}  // namespace collector
