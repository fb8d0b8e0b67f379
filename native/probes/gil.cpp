// Notices each wait for the GIL. CPython has no hook for that. But a thread that finds the GIL
// taken calls pthread_cond_timedwait in a loop, so we redirect the interpreter's import of that
// function. This costs nothing while the GIL is free.
#include "probes.h"
// Python.h, which that includes, must come first.
#include <pthread.h>

#include <atomic>
#include <cerrno>

#include "internals.h"
#include "memory.h"
#include "redirect.h"

namespace probes {
namespace {

// A shorter wait is not recorded.
constexpr uint64_t kThreshold = kMillisecond;

using TimedWait = decltype(&pthread_cond_timedwait);
TimedWait next_timed_wait = pthread_cond_timedwait;

std::atomic<uint64_t> recording_since{0};
IttDomain* domain;
IttString *task_name, *holder_key, *holder_tid_key;

// The threads that are waiting, for the sampler. Each takes a free slot near that of its hash.
constexpr size_t kSlots = 4096, kNearby = 16;
std::atomic<unsigned long> waiters[kSlots];

std::atomic<unsigned long>& slot_near(unsigned long pthread, size_t step) {
  return waiters[((pthread * UINT64_C(0x9E3779B97F4A7C15) >> 40) + step) % kSlots];
}

std::atomic<unsigned long>* list_as_waiting() {
  const auto self = reinterpret_cast<unsigned long>(reinterpret_cast<void*>(pthread_self()));
  for (size_t step = 0; step < kNearby; ++step)
    if (unsigned long none = 0; slot_near(self, step).compare_exchange_strong(none, self))
      return &slot_near(self, step);
  return nullptr;
}

// One wait, which may take many rounds of CPython's loop.
struct Wait {
  struct Holder {
    uintptr_t state;
    uint64_t ns;
  };

  // Credits a round to the thread that held the GIL as the round began.
  void credit(uintptr_t state, uint64_t ns) {
    Holder* least = holders;
    for (Holder& one : holders) {
      if (one.state == state) return void(one.ns += ns);
      if (one.ns < least->ns) least = &one;
    }
    *least = {state, ns};
  }

  uintptr_t main_holder() const {
    const Holder* most = holders;
    for (const Holder& one : holders) most = one.ns > most->ns ? &one : most;
    return most->state;
  }

  uint64_t since;
  std::atomic<unsigned long>* slot;
  bool is_written;
  Holder holders[4];
  uintptr_t named_holder;
  // When the thread last handed the GIL over, and when it learnt that another had taken it.
  uint64_t handed_over, seen_taken;
};
thread_local Wait this_wait;

void name_holder(uintptr_t state) {
  // The holder may have ended, and then its name is not known.
  PyThreadState copy;
  const bool is_alive = read_value(state, copy) && copy.interp == interpreter;
  const uint32_t tid = is_alive ? thread_id_of(copy.thread_id) : 0;
  if (!tid) return;
  char name[256];
  collector.thread_name(tid, name, sizeof name);
  if (!*name) snprintf(name, sizeof name, "thread %u", tid);
  collector.describe(domain, holder_key, name, 0);
  collector.describe(domain, holder_tid_key, nullptr, tid);
}

// The task is begun as soon as it is long enough, so that a wait which never ends is in the trace.
void write(Wait& wait, bool has_ended, pthread_mutex_t* mutex) {
  const uintptr_t holder = wait.main_holder();
  if (wait.is_written && !has_ended && holder == wait.named_holder) return;
  const Wait old = wait;
  wait.is_written = true, wait.named_holder = holder;
  // The collector may wait for the disk. CPython checks again whether the GIL is free.
  pthread_mutex_unlock(mutex);
  if (!old.is_written) collector.enter(domain, task_name, old.since, {});
  if (holder != old.named_holder) name_holder(holder);
  if (has_ended) collector.leave(domain, 0);
  pthread_mutex_lock(mutex);
}

int wait_one_round(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* until) {
  const GilFacts before = gil_of_wait(condition, mutex);
  if (!before.is_gil) return next_timed_wait(condition, mutex, until);
  const int programs_errno = errno;
  Wait& wait = this_wait;
  const uint64_t start = read_clock();
  if (!wait.since) {
    const bool goes_on = start - wait.seen_taken < kThreshold / 10;
    wait.since = goes_on ? wait.handed_over : start;
    wait.slot = list_as_waiting();
  }
  const int result = next_timed_wait(condition, mutex, until);

  const uint64_t now = read_clock(), since = recording_since.load(std::memory_order_relaxed);
  wait.credit(before.holder, now - start);
  const bool is_wanted =
      wait.is_written || (since && wait.since >= since && now - wait.since >= kThreshold);
  // Writing lets go of the mutex. If the GIL is freed meanwhile, CPython calls us no more.
  if (is_wanted && gil_of_wait(condition, mutex).is_locked) write(wait, false, mutex);
  if (!gil_of_wait(condition, mutex).is_locked) {
    if (wait.slot) *wait.slot = 0;
    if (is_wanted) write(wait, true, mutex);
    wait = {};
  }
  errno = programs_errno;
  return result;
}

// A thread that is made to hand the GIL over first waits here, until another one has taken it.
int wait_for_switch(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  if (!is_wait_for_switch(condition, mutex)) return pthread_cond_wait(condition, mutex);
  Wait& wait = this_wait;
  wait.handed_over = read_clock();
  std::atomic<unsigned long>* slot = list_as_waiting();
  const int result = pthread_cond_wait(condition, mutex);
  if (slot) *slot = 0;
  wait.seen_taken = read_clock();
  return result;
}

// The omnitrace gate redirects the same function, and may jump out of CPython's loop. We would
// never see such a wait end. So the gate must come first, and passes only the other waits on.
bool follow_gate(void* current) {
  Dl_info found;
  void* library =
      dladdr(current, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  void* pass_on = library ? dlsym(library, "pyittbind_gate_pass_waits_to") : nullptr;
  dlerror();
  if (pass_on) reinterpret_cast<void (*)(TimedWait)>(pass_on)(wait_one_round);
  return pass_on;
}

bool redirect_waits() {
  // The process's first use of a thread-local variable may need the dynamic loader's lock, which
  // must not be taken inside a wait.
  this_wait = {};
  const void* python = reinterpret_cast<void*>(PyGILState_Ensure);
  const char* name = "pthread_cond_timedwait";
  imports::redirect(python, "pthread_cond_wait", reinterpret_cast<void*>(wait_for_switch));
  if (void* current = imports::imported(python, name)) {
    if (follow_gate(current)) return true;
    next_timed_wait = reinterpret_cast<TimedWait>(current);
  }
  return imports::redirect(python, name, reinterpret_cast<void*>(wait_one_round));
}

}  // namespace

bool notice_gil_waits() {
  static const bool is_redirected = redirect_waits();
  return is_redirected;
}

bool waits_for_gil(unsigned long pthread) {
  for (size_t step = 0; step < kNearby; ++step)
    if (slot_near(pthread, step).load(std::memory_order_relaxed) == pthread) return true;
  return false;
}

void record_gil_waits(bool is_on) {
  if (is_on && !domain) {
    domain = itt->domain_create(kGilDomain);
    task_name = itt->string_handle_create("GIL wait");
    holder_key = itt->string_handle_create("holder");
    holder_tid_key = itt->string_handle_create("holder_tid");
  }
  if (!is_on || !recording_since) recording_since = is_on ? read_clock() : 0;
}

void forget_gil_waits() {
  for (auto& slot : waiters)
    if (slot) slot = 0;
}

}  // namespace probes
