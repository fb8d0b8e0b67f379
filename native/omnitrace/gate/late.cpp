#include "late.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>
#include <new>
#include <optional>
#include <thread>
#include <utility>

#include "admission.h"
#include "gate.h"
#include "warning.h"

namespace gate {
namespace {

constexpr int kPatienceSeconds = 2;
constexpr size_t kMaxLateCalls = 1'000'000;

struct LateCall {
  Call call;
  PyObject* routes;
  uint64_t number;
};

// Never destroyed, because threads also call during exit.
struct Backlog {
  std::mutex mutex;  // It is never held while waiting for the GIL.
  std::deque<LateCall> calls;
  uint64_t dropped = 0;
  std::optional<pthread_t> courier;  // The thread that is delivering them.
}& backlog = *new Backlog;

// The numbers of the newest late call, and of the newest whose callbacks have returned.
std::atomic<uint64_t> newest, delivered;

// The threads of ours that wait for the GIL in place of a caller that gave up. While there is one,
// the GIL is known to be stuck, so other callers give up at once.
std::atomic<int> replacements;

bool is_courier() {
  const std::lock_guard lock(backlog.mutex);
  return backlog.courier && pthread_equal(*backlog.courier, pthread_self());
}

// Returns false if another thread is the courier already.
bool become_courier() {
  const std::lock_guard lock(backlog.mutex);
  replacements--;
  if (backlog.courier) return false;
  backlog.courier = pthread_self();
  return true;
}

// Retires the courier if no call is left.
std::optional<LateCall> next_call(uint64_t finished) {
  const std::lock_guard lock(backlog.mutex);
  delivered = std::max(delivered.load(), finished);
  if (backlog.calls.empty()) {
    backlog.courier.reset();
    return std::nullopt;
  }
  LateCall late = std::move(backlog.calls.front());
  backlog.calls.pop_front();
  return late;
}

// A warning needs the dynamic loader's lock, which a caller that gave up may hold or be kept from.
// So the courier gives the warnings, and lets go of the GIL meanwhile.
void warn_without_gil() {
  void* thread_state = PyEval_SaveThread();
  WARN_ONCE(
      "an omnitrace call waited %d s for the GIL, so its callback and those of the next calls "
      "run late, on another thread; give configure() queued=True to avoid the wait",
      kPatienceSeconds);
  std::unique_lock lock(backlog.mutex);
  const unsigned long long dropped = std::exchange(backlog.dropped, 0);
  lock.unlock();
  if (dropped)
    warn_through(collector_in_use(), "%llu omnitrace calls were dropped, because %zu were late",
                 dropped, kMaxLateCalls);
  PyEval_RestoreThread(thread_state);
}

void* deliver_late_calls(void*) {
  const int state = enter_python();
  if (become_courier()) {
    uint64_t finished = 0;
    for (int count = 0; const auto late = next_call(finished); count++) {
      if (count % kCallsPerDelivery == 0) warn_without_gil();
      serve(late->call, late->routes);
      finished = late->number;
    }
  }
  PyGILState_Release(state);
  return nullptr;
}

void start_child() {
  // The parent delivers what is waiting.
  backlog.calls.clear();
  backlog.dropped = 0;
  backlog.courier.reset();
  delivered = newest.load();
  replacements = 0;
  backlog.mutex.unlock();
}

}  // namespace

Turn::Turn(const Call& call, PyObject* routes) : call_(call), routes_(routes), earlier_(newest) {}

bool Turn::is_overdue() const {
  return omni_now_ns() - call_.origin.time_ns >= kPatienceSeconds * uint64_t{1'000'000'000};
}

bool Turn::gives_up(bool has_waited) {
  return (replacements || is_overdue()) && Py_IsInitialized() && leave(has_waited);
}

bool Turn::is_behind() const { return !pyittbind_gate_has_delivered(earlier_); }

void Turn::wait_for_earlier() const {
  while (is_behind() && !is_overdue()) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

bool Turn::leave(bool needs_replacement) {
  const std::lock_guard lock(backlog.mutex);
  if (needs_replacement || !replacements) {
    pthread_t thread;
    if (pthread_create(&thread, nullptr, deliver_late_calls, nullptr) != 0) return false;
    pthread_detach(thread);
    replacements++;
  }
  try {
    was_dropped_ = backlog.calls.size() >= kMaxLateCalls;
    if (!was_dropped_) backlog.calls.push_back({call_, routes_, newest + 1});
  } catch (const std::bad_alloc&) {
    was_dropped_ = true;
  }
  if (was_dropped_)
    backlog.dropped++;
  else
    newest++;
  return true;
}

void open_late_calls() {
  pthread_atfork([] { backlog.mutex.lock(); }, [] { backlog.mutex.unlock(); }, start_child);
}

}  // namespace gate

uint64_t pyittbind_gate_newest_late() { return gate::newest; }

int pyittbind_gate_has_delivered(uint64_t late) {
  return gate::delivered >= late || gate::is_courier();
}

uint64_t pyittbind_gate_discard_late() {
  std::unique_lock lock(gate::backlog.mutex);
  const auto courier = gate::backlog.courier;
  const uint64_t lost = gate::newest - gate::delivered.exchange(gate::newest);
  gate::backlog.calls.clear();
  lock.unlock();
  if (courier) PyThreadState_SetAsyncExc((unsigned long)*courier, PyExc_SystemExit);
  return lost;
}
