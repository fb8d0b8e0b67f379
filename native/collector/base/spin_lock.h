// A lock for one small object that is held for a few nanoseconds, such as a counter.
#pragma once

#include <atomic>
#include <cstdint>

namespace collector {

// It is not recursive. Its holder may wait for the Lock, so whoever has the Lock must not take it.
class SpinLock {
 public:
  void lock() {
    if (!try_lock()) wait();
  }
  void unlock() { held_in_.store(0, std::memory_order_release); }
  bool is_held() const { return held_in_.load(std::memory_order_relaxed) == generation_; }

  // Frees every SpinLock in a forked child, where the threads that held them do not exist. What
  // such a thread was changing may be half changed.
  static void release_all_in_child() { ++generation_; }

 private:
  bool try_lock() {
    return held_in_.exchange(generation_, std::memory_order_acquire) != generation_;
  }
  void wait();

  // Counts the forks that led to this process, from 1.
  static inline uint32_t generation_ = 1;
  // The generation in which the lock was taken, or 0 if it is free.
  std::atomic<uint32_t> held_in_{0};
};

}  // namespace collector
