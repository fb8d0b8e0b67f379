// The values of PYITTBIND_FORWARD, and the back ends that each stands for.
#pragma once

#include <vector>

#include "sinks/forward/back_end.h"

namespace collector::forward {

inline constexpr char kNvtxTarget[] = "nvtx";

bool is_target(std::string_view word);

// Returns the values as a phrase for messages, such as "auto, omnitrace or roctx". It is never
// freed.
const char* describe_targets();

// Returns the target's back ends in the order in which they are offered an item.
std::vector<std::unique_ptr<BackEnd>> make_back_ends(std::string_view word);

}  // namespace collector::forward
