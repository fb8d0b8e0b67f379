// Reads payloads by their layouts. It never reads outside the sizes that the client gave, unless
// the schema says that a pointer may be followed.
#pragma once

#include "core/event.h"
#include "entries/nvtx/values.h"
#include "nvtx_abi.h"

namespace collector::from_nvtx {

// Adds each field as a value, except for one that names the event. A value that has no name of its
// own gets the key `unnamed`.
void read_payloads(Description& event, const Domain* domain, const nvtx::Record* records,
                   size_t count, const char* unnamed = "payload");

// Returns the category's name, or else its number.
Value category_value(const Domain* domain, uint32_t category);

}  // namespace collector::from_nvtx
