#pragma once

#include "packed_format.h"

namespace collector {

inline constexpr uint32_t kBlockSize = 64 << 10;

// A packed header that says which process this is, and where its clock stands.
packed::FileHeader describe_process();

}  // namespace collector
