// Switches sinks on and off. The caller must hold the Lock.
#pragma once

#include "core/outputs.h"

namespace collector {

// Returns false if every bit of an OutputSet is in use.
bool add_output(uint64_t owner, std::shared_ptr<Sink> sink,
                std::shared_ptr<const DomainFilter> filter, bool takes_nvtx = true);

// Ends and removes the outputs of one recording or subscription.
void close_outputs(uint64_t owner);

// Removes every output in a forked child. The sinks are leaked, because their destructors would
// write into the parent's files.
void abandon_outputs();

}  // namespace collector
