// PyTorch's emit_nvtx gives each range a name of its own, such as
// "aten::add, seq = 0, op_id = 1, sizes = [[2], [2]]". What follows the operator becomes arguments.
#pragma once

#include <string_view>

#include "entries/nvtx/values.h"

namespace collector::from_nvtx {

bool has_changing_parts(std::string_view name);

// Moves those parts from the name to the values.
void take_out_changing_parts(Description& event);

}  // namespace collector::from_nvtx
