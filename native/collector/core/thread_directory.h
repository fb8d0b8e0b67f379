// What is known of each thread by its id, for a sampler that speaks of threads other than its own.
// The caller must hold the Lock.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "base/clock.h"
#include "base/lock.h"

namespace collector {

struct ThreadEntry {
  // It is empty unless the program has chosen or suggested one.
  std::string name;
  bool is_chosen = false;
  bool is_ignored = false;
  // It is null until the thread first calls the collector.
  const ThreadClock* clock = nullptr;
};

struct ThreadDirectory : std::unordered_map<uint32_t, ThreadEntry> {};

inline ThreadDirectory& thread_directory() { return immortal<ThreadDirectory>(); }

}  // namespace collector
