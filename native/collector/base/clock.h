// Reads CLOCK_MONOTONIC. Where the kernel itself uses the CPU's cycle counter as its clock, the
// time is worked out from that counter, which is faster.
#pragma once

#include <time.h>

#include <algorithm>
#include <cstdint>

namespace collector {

inline constexpr uint64_t kSecond = 1'000'000'000;

uint64_t read_clock(clockid_t clock = CLOCK_MONOTONIC);
bool cycle_counter_is_trusted();

inline uint64_t read_cycles() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  uint64_t cycles;
  asm volatile("mrs %0, cntvct_el0" : "=r"(cycles));
  return cycles;
#else
  return 0;
#endif
}

// One thread's clock. It extrapolates from a recent reading of the real clock, so it follows NTP's
// adjustments and stays right after a suspend.
class ThreadClock {
 public:
  // Never returns the same time twice, because a task is identified by the time of its begin.
  uint64_t now() {
    uint64_t elapsed = horizon_ ? read_cycles() - anchor_.cycles : 0;
    return after(elapsed < horizon_ ? anchor_.ns + (elapsed * scale_ >> kScaleBits) : anchor());
  }

  // Makes every later reading later than `time`. Two threads' clocks can differ by a little, so
  // this is how a record is made to follow one of another thread.
  void skip_to(uint64_t time) { set_last(std::max(last_, time)); }

  // Returns `ns`, or the earliest time that is later than every reading so far.
  uint64_t after(uint64_t ns) { return set_last(std::max(ns, last_ + 1)); }

  // Returns the latest reading. Any thread may call this.
  uint64_t latest() const { return __atomic_load_n(&last_, __ATOMIC_RELAXED); }

  // Returns a time that is also later than `latest`, and stores it there. Threads that share
  // `latest`, and hold a lock that guards it, get their times in the order of their calls.
  uint64_t ordered_now(uint64_t& latest) {
    skip_to(latest);
    return latest = now();
  }

 private:
  struct Reading {
    uint64_t cycles = 0, ns = 0;
  };
  static constexpr unsigned kScaleBits = 32;

  uint64_t set_last(uint64_t ns) { return __atomic_store_n(&last_, ns, __ATOMIC_RELAXED), ns; }
  // Reads the real clock, and makes that reading the one to extrapolate from.
  uint64_t anchor();

  Reading anchor_;
  // For how many cycles `anchor_` may be used. At 0, every call reads the real clock.
  uint64_t horizon_ = 0;
  // Nanoseconds per cycle, with kScaleBits bits after the binary point.
  uint64_t scale_ = 0;
  uint64_t last_ = 0;
  // The reading at which `scale_` was last measured.
  Reading calibrated_;
  bool steady_ = false;
};

}  // namespace collector
