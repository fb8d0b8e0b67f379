// The sink of a subscription: it holds the packed format in a bounded queue, which Python drains.
#pragma once

#include <memory>

#include "collector_api.h"
#include "core/sink.h"

namespace collector {

class Queue : public Sink {
 public:
  // Takes everything that is queued. Returns false once the sink has ended and is empty. The caller
  // must hold the Lock.
  virtual bool drain(QueuedBytes& batch) = 0;
};

// The queue holds up to `capacity` events, and counts those that it has to drop. The caller must
// hold the Lock.
std::shared_ptr<Queue> make_queue_sink(uint64_t capacity);

}  // namespace collector
