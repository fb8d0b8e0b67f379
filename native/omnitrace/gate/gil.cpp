// CPython has no way to take the GIL with a time limit. Nor can another thread take it for the
// caller, or tell the caller that it is free, since a third thread may take it in between.
//
// CPython waits by calling pthread_cond_timedwait in a loop. This file puts a function of its own
// into the interpreter's import table under that name. For a thread inside `take_gil`, that
// function can jump out of the loop. For every other thread it only passes the call on.
#include "gil.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <time.h>

#include <cstdint>

#include "call.h"
#include "gate.h"
#include "python_abi.h"
#include "redirect.h"
#include "warning.h"

namespace gate {
namespace {

struct Wait {
  Patience* patience;
  bool has_waited;
  jmp_buf way_out;
};

// This is not a thread_local variable, whose first use may need the dynamic loader's lock.
pthread_key_t current_wait;
bool can_give_up;
// Where the other threads' waits go. The watcher of the GIL may put itself here.
decltype(&pthread_cond_timedwait) other_waits = pthread_cond_timedwait;

// Waits as asked, but wakes early if the program has set a very long switch interval.
int wait_briefly(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* until) {
  // The condition's clock cannot be read from it, but the two possible ones are decades apart.
  timespec soon;
  clock_gettime(CLOCK_REALTIME, &soon);
  if (until->tv_sec < soon.tv_sec / 2) clock_gettime(CLOCK_MONOTONIC, &soon);
  soon.tv_sec++;
  if (until->tv_sec <= soon.tv_sec) return pthread_cond_timedwait(condition, mutex, until);
  const int result = pthread_cond_timedwait(condition, mutex, &soon);
  return result == ETIMEDOUT ? 0 : result;
}

int wait_one_round(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* until) {
  Wait* wait = static_cast<Wait*>(pthread_getspecific(current_wait));
  if (!wait) return __atomic_load_n(&other_waits, __ATOMIC_ACQUIRE)(condition, mutex, until);
  // Leaving before a round, not after one, never uses up a wake-up that another waiter needs.
  if (wait->patience->gives_up(wait->has_waited)) {
    pthread_mutex_unlock(mutex);
    _longjmp(wait->way_out, 1);
  }
  wait->has_waited = true;
  return wait_briefly(condition, mutex, until);
}

// Python loads an extension module with the GIL held, and needs the dynamic loader's lock for that.
// If a library's constructor is in the middle of a callback, it holds that lock and needs the GIL
// to go on. So let such callbacks finish first.
void* load_extension(const char* path, int flags) {
  // Threads that call back all the time must not hold the import up for ever.
  constexpr int kTries = 8;
  for (int count = 0; count < kTries && callbacks_running(); count++) {
    const uint64_t begun = callbacks_begun();
    void* thread_state = PyEval_SaveThread();
    if (void* program = dlopen(nullptr, RTLD_LAZY)) dlclose(program);  // This takes the lock.
    PyEval_RestoreThread(thread_state);
    // A callback that has been running all this time cannot be one that holds the lock.
    if (callbacks_begun() == begun) break;
  }
  return dlopen(path, flags);
}

}  // namespace

// A thread that Python did not start keeps the thread state that an abandoned wait made for it.
// Freeing that needs the GIL, and the thread's next call uses it and then frees it.
int take_gil(Patience& patience) {
  if (!can_give_up) return PyGILState_Ensure();
  Wait wait;
  wait.patience = &patience;
  wait.has_waited = false;
  if (_setjmp(wait.way_out)) {
    pthread_setspecific(current_wait, nullptr);
    return kGaveUp;
  }
  pthread_setspecific(current_wait, &wait);
  const int state = PyGILState_Ensure();
  pthread_setspecific(current_wait, nullptr);
  return state;
}

void prepare_gil_waits() {
  const void* python = reinterpret_cast<void*>(PyGILState_Ensure);
  const char* name = "pthread_cond_timedwait";
  if (void* current = imports::imported(python, name))
    other_waits = reinterpret_cast<decltype(other_waits)>(current);
  can_give_up = pthread_key_create(&current_wait, nullptr) == 0 &&
                imports::redirect(python, name, reinterpret_cast<void*>(wait_one_round));
  imports::redirect(python, "dlopen", reinterpret_cast<void*>(load_extension));
  if (!can_give_up)
    WARN_ONCE(
        "in this build of Python, omnitrace calls wait for the GIL with no time limit; "
        "if that deadlocks, give configure() queued=True");
}

}  // namespace gate

void pyittbind_gate_pass_waits_to(void* function) {
  __atomic_store_n(&gate::other_waits, reinterpret_cast<decltype(gate::other_waits)>(function),
                   __ATOMIC_RELEASE);
}
