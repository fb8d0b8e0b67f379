// Starts subscriptions, and finds each one's queue by its number.
#pragma once

#include <string>
#include <vector>

#include "collector_api.h"

namespace collector {

// Returns false if there are too many outputs. Closing the outputs of `number` stops it.
bool subscribe(uint64_t number, std::vector<std::string> domains, uint64_t capacity);

// Returns false, and forgets the subscription, once it is stopped and empty.
bool drain(uint64_t number, QueuedBytes& batch);

// A forked child calls this, because it has no thread to drain the queues.
void forget_subscriptions();

}  // namespace collector
