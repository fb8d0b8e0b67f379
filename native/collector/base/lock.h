// The collector's global lock, which guards all shared state that has no SpinLock of its own. It is
// recursive, and is held across fork. Tasks, spans, arguments and counters are recorded without it.
#pragma once

#include <pthread.h>

#include <functional>
#include <vector>

namespace collector {

class Lock {
 public:
  Lock() { acquire(); }
  ~Lock() { release(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  static void acquire() { pthread_mutex_lock(&mutex_), ++depth_; }
  static void release() {
    if (!--depth_ && postponed_) return release_and_run_postponed();
    pthread_mutex_unlock(&mutex_);
  }

  // Runs `work` on this thread, as soon as it no longer holds the Lock. This is for anything that
  // may wait for the disk. The caller must hold the Lock.
  static void afterwards(std::function<void()> work);

  // A forked child does not own the mutex that its parent took, so it cannot unlock it and makes a
  // new one.
  static void reset_in_child() { mutex_ = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, depth_ = 0; }

 private:
  static void release_and_run_postponed();

  static inline unsigned depth_;
  static inline std::vector<std::function<void()>>* postponed_;
  static inline pthread_mutex_t mutex_ = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
};

// Returns the process's one object of type T. It is never destroyed, because calls arrive during
// and after exit.
template <class T>
T& immortal() {
  static T* object;
  if (T* made = __atomic_load_n(&object, __ATOMIC_ACQUIRE)) return *made;
  // An ordinary static local would take a guard lock of its own, which a fork could leave locked in
  // the child.
  Lock lock;
  if (!object) __atomic_store_n(&object, new T, __ATOMIC_RELEASE);
  return *object;
}

}  // namespace collector
