// The header that starts both a packed file and a subscriber's stream.
#pragma once

#include "packed_format.h"

namespace collector {

inline constexpr uint32_t kBlockSize = 64 << 10;

// Returns the rank for a new trace, or -1. FileSink::set_rank tells of later changes.
int32_t current_rank();

// Returns a header that says which process this is, and what its two clocks read now.
packed::FileHeader describe_process(uint32_t version, uint64_t job = 0);

}  // namespace collector
