// Bounded queues, for callers that must not wait for the GIL. A Python thread empties each one.
#pragma once

#include "call.h"

namespace gate {

struct Queue;

void open_queues();
void set_queues(Queue* const* queues, size_t count);

// Hands the call to every queue that wants it. Returns false if one was full.
bool enqueue(const Call& call);

}  // namespace gate
