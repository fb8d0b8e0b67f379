#include "admission.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "gate.h"
#include "late.h"
#include "warning.h"

namespace gate {
namespace {

std::atomic<bool> finalized{false};
std::atomic<bool> forked_behind_python{false};

// When a thread enters Python for the first time, CPython takes an internal lock without the GIL. A
// fork at that moment would leave it locked in the child for good, so fork waits for this mutex.
std::timed_mutex newcomers;

// The threads that are inside a callback. Never destroyed, because threads also call during exit.
struct Visitors {
  std::mutex mutex;
  std::vector<pthread_t> inside;  // Once per level of nesting.
  bool closed = false;
  pthread_t closer{};
}& visitors = *new Visitors;

class Visit {
 public:
  Visit() {
    const std::lock_guard lock(visitors.mutex);
    admitted_ = !visitors.closed || pthread_equal(visitors.closer, pthread_self());
    if (admitted_) visitors.inside.push_back(pthread_self());
  }
  ~Visit() {
    if (!admitted_) return;
    const std::lock_guard lock(visitors.mutex);
    visitors.inside.erase(
        std::find(visitors.inside.begin(), visitors.inside.end(), pthread_self()));
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

  bool admitted() const { return admitted_; }

 private:
  bool admitted_;
};

// CPython ends a thread that wakes during finalization by unwinding its stack, which aborts the
// process if the C++ caller is `noexcept`. This holds the unwinding back until the process has had
// time to end. It does not hold it for good, because a C exit handler may join the thread.
struct UnwindingDelay {
  bool returned = false;

  ~UnwindingDelay() {
    if (returned || Py_IsInitialized()) return;
    while (!finalized) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
};

std::vector<pthread_t> others_inside() {
  const std::lock_guard lock(visitors.mutex);
  std::vector<pthread_t> others = visitors.inside;
  others.erase(std::remove(others.begin(), others.end(), pthread_self()), others.end());
  return others;
}

// Returns kGaveUp if the call has become a late one.
int take_gil_in_time(Turn& turn) {
  if (PyGILState_GetThisThreadState()) return take_gil(turn);
  std::unique_lock lock(newcomers, std::try_to_lock);
  while (!lock) {
    if (turn.gives_up(false)) return kGaveUp;
    (void)lock.try_lock_for(std::chrono::milliseconds(10));
  }
  return take_gil(turn);
}

// As that, but it also lets earlier calls that are late go first, so that the order is kept.
int await_turn(Turn& turn) {
  int state = take_gil_in_time(turn);
  if (state == kGaveUp || !turn.is_behind()) return state;
  if (state == PyGILState_LOCKED) {
    void* thread_state = PyEval_SaveThread();
    turn.wait_for_earlier();
    PyEval_RestoreThread(thread_state);
  } else {
    PyGILState_Release(state);
    turn.wait_for_earlier();
    state = take_gil_in_time(turn);
  }
  if (state == kGaveUp || !turn.is_behind() || !turn.leave(false)) return state;
  PyGILState_Release(state);
  return kGaveUp;
}

void start_child() {
  auto& inside = visitors.inside;
  inside.assign(std::count(inside.begin(), inside.end(), pthread_self()), pthread_self());
  visitors.mutex.unlock();
  forget_thread_id();
  // If C code forked, the GIL may belong to a thread that the child does not have. If Python did,
  // its own fork hook runs next and clears this.
  forked_behind_python = true;
}

}  // namespace

bool interpreter_is_usable() {
  if (forked_behind_python) {
    WARN_ONCE("omnitrace callbacks are skipped in a child that native code forked");
    return false;
  }
  return !finalized && Py_IsInitialized();
}

bool admit(const Call& call, PyObject* routes) {
  const Visit visit;
  if (!visit.admitted()) return true;
  UnwindingDelay delay;
  Turn turn(call, routes);
  const int state = await_turn(turn);
  const bool succeeded = state == kGaveUp ? !turn.was_dropped() : serve(call, routes);
  if (state != kGaveUp) PyGILState_Release(state);
  delay.returned = true;
  return succeeded;
}

int enter_python() {
  const std::lock_guard lock(newcomers);
  return PyGILState_Ensure();
}

void open_admission() {
  pthread_atfork([] { visitors.mutex.lock(); }, [] { visitors.mutex.unlock(); }, start_child);
  // A program that embeds Python may start it again later, and our objects are not valid there.
  Py_AtExit([] { finalized = true; });
}

}  // namespace gate

void pyittbind_gate_before_fork() { gate::newcomers.lock(); }

void pyittbind_gate_after_fork() {
  gate::forked_behind_python = false;
  gate::newcomers.unlock();
}

void pyittbind_gate_close() {
  const std::lock_guard lock(gate::visitors.mutex);
  gate::visitors.closed = true;
  gate::visitors.closer = pthread_self();
}

size_t pyittbind_gate_others_inside() { return gate::others_inside().size(); }

void pyittbind_gate_evict() {
  for (const pthread_t visitor : gate::others_inside())
    PyThreadState_SetAsyncExc((unsigned long)visitor, PyExc_SystemExit);
}
