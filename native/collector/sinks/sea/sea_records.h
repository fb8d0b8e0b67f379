// Puts an event in the terms of SEA's format.
#pragma once

#include "sinks/sea/sea_file.h"

namespace collector::sea {

// Nothing for an event that the format has no record for. In a ring, ends name their tasks,
// since the begin may be gone.
std::optional<Record> to_record(const Event& event, uint32_t tid, bool in_ring);

}  // namespace collector::sea
