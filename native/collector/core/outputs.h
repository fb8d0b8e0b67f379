// The sinks that are switched on, and which domains each takes.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/domain_filter.h"
#include "core/sink.h"

namespace collector {

struct Output {
  std::shared_ptr<Sink> sink;
  std::shared_ptr<const DomainFilter> filter;
  // The recording or subscription that it belongs to.
  uint64_t owner = 0;
  OutputSet bit = 0;
  uint32_t born = 0;
};

enum Feature : uint32_t { kStacks = 1, kMemoryCounts = 2, kMemoryStatistics = 4 };

// Threads keep a copy of the outputs and switches, and renew it when this has changed.
inline std::atomic<uint32_t> epoch{1};
inline void advance_epoch() { epoch.fetch_add(1, std::memory_order_relaxed); }

inline std::atomic<OutputSet> active_outputs{0};
inline std::atomic<uint32_t> features{0};
inline std::atomic<bool> paused{false};

// A sink has filled its share. The call that is under way makes the cut when it is done.
inline std::atomic<bool> autocut_due{false};

// The rest need the Lock.
const std::vector<Output>& all_outputs();
bool add_output(uint64_t owner, std::shared_ptr<Sink> sink,
                std::shared_ptr<const DomainFilter> filter);
void close_outputs(uint64_t owner);
void abandon_outputs();

template <class Visit>
void for_each_sink(Visit visit) {
  for (const Output& output : all_outputs()) visit(*output.sink);
}

// False if they all have this note already.
bool note_in_outputs(const std::string& message);

OutputSet outputs_that_take(std::string_view domain);

// The environment's filter holds for the whole process, so clients may skip the calls.
void set_process_filter(std::shared_ptr<const DomainFilter> filter);
bool is_switched_off(std::string_view domain);

}  // namespace collector
