// Subscriptions: the packed format in a bounded queue, which Python drains.
#pragma once

#include <string>
#include <vector>

#include "collector_api.h"

namespace collector {

// False if there are too many outputs. Closing the outputs of `number` stops it.
bool subscribe(uint64_t number, std::vector<std::string> domains, uint64_t capacity);

// False once the subscription is stopped and empty.
bool drain(uint64_t number, QueuedBytes& batch);

// In a forked child, which has no thread to drain them.
void forget_subscriptions();

}  // namespace collector
