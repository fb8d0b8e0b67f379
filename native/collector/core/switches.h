// The state of the whole process that threads read without taking the Lock.
#pragma once

#include <atomic>

#include "core/event.h"

namespace collector {

// The epoch counts changes to the outputs and switches. Each thread works from its own copy of
// them, and renews that copy at its next call once the epoch has advanced. So a change never has
// to wait for another thread.
inline std::atomic<uint32_t> epoch{1};
inline void advance_epoch() { epoch.fetch_add(1, std::memory_order_relaxed); }

inline std::atomic<OutputSet> active_outputs{0};
// The outputs that do not take what comes from NVTX's clients.
inline std::atomic<OutputSet> outputs_without_nvtx{0};
inline std::atomic<bool> paused{false};
// When an output was last added, or a pause last ended. It is set before the epoch advances.
inline std::atomic<uint64_t> listening_since{0};
// Whether any recording overwrites its oldest events.
inline std::atomic<bool> any_ring{false};

// The words of INTEL_SEA_FEATURES. `features` holds every one that any recording has asked for.
enum Feature : uint32_t { kStacks = 1, kMemoryCounts = 2, kMemoryStatistics = 4 };
inline std::atomic<uint32_t> features{0};

// A sink sets this when it has written INTEL_SEA_AUTOCUT's size. It cannot make the cut in the
// middle of an event, so the entry point that is running makes it just before it returns.
inline std::atomic<bool> autocut_due{false};

}  // namespace collector
