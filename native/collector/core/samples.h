// Turns a sampler's rounds into records. A sample holds until the next one of its thread, so one is
// written only when something has changed. See docs/format.md.
#pragma once

#include "collector_probes.h"
#include "core/thread.h"

namespace collector {

// `thread` is the sampler's own. The caller must not hold the Lock.
void record_round(Thread& thread, const SamplingRound& round);

// A forked child calls this, since the parent's sampler may have been in the middle of a round.
void forget_samples();

}  // namespace collector
