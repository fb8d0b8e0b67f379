// The collector's one lock. A nested task is recorded without it.
#pragma once

#include <pthread.h>

namespace collector {

class Lock {
 public:
  Lock() { acquire(); }
  ~Lock() { release(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  static void acquire() { pthread_mutex_lock(&mutex_); }
  static void release() { pthread_mutex_unlock(&mutex_); }

  // A forked child is not the owner of the mutex that its parent took, so it cannot unlock it.
  static void reset_in_child() { mutex_ = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

 private:
  static inline pthread_mutex_t mutex_ = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
};

// The process's one T. It is never destroyed, because calls arrive during and after exit.
template <class T>
T& immortal() {
  static T* object;
  if (T* made = __atomic_load_n(&object, __ATOMIC_ACQUIRE)) return *made;
  // Not a static's own guard: a fork could leave that locked in the child.
  Lock lock;
  if (!object) __atomic_store_n(&object, new T, __ATOMIC_RELEASE);
  return *object;
}

}  // namespace collector
