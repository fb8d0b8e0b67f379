// CLOCK_MONOTONIC, read through the cycle counter where the kernel itself trusts that.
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

// Extrapolates from a recent reading of the real clock, so it follows NTP and survives a suspend.
class ThreadClock {
 public:
  // Never the same twice: the time of a begin is what identifies its task.
  uint64_t now() {
    uint64_t elapsed = horizon_ ? read_cycles() - anchor_.cycles : 0;
    return after(elapsed < horizon_ ? anchor_.ns + (elapsed * scale_ >> kScaleBits) : anchor());
  }

  // A time that also follows every other thread's ordered times. Hold the Lock.
  uint64_t ordered_now();

 private:
  struct Reading {
    uint64_t cycles = 0, ns = 0;
  };
  static constexpr unsigned kScaleBits = 32;

  uint64_t after(uint64_t ns) { return last_ = std::max(ns, last_ + 1); }
  uint64_t anchor();

  Reading anchor_;
  uint64_t horizon_ = 0;
  uint64_t scale_ = 0;
  uint64_t last_ = 0;
  Reading calibrated_;
  bool steady_ = false;
};

}  // namespace collector
