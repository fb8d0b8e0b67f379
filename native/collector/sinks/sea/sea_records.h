// Translates an event into a record of SEA's format.
#pragma once

#include "sinks/sea/sea_file.h"

namespace collector::sea {

// Returns nothing if the format has no record for this kind of event. In a ring, an end also names
// its task, because the begin may have been overwritten.
std::optional<Record> to_record(const Event& event, uint32_t tid, bool in_ring);

}  // namespace collector::sea
