// Starts the collector, and takes it through fork and exit.

#include "entries/call.h"

#include <stdlib.h>

#include <utility>

#include "base/lock.h"
#include "base/spin_lock.h"
#include "core/spans.h"
#include "recordings/pauses.h"
#include "recordings/subscriptions.h"

namespace collector {
namespace {

void finish_at_exit() {
  with_thread(show_pause_so_far);
  guarded(finish_recordings_at_exit);
}

void continue_in_child() {
  Lock::reset_in_child();
  if (!collector_started) return;
  guarded([] {
    if (this_thread.thread) this_thread.thread->disown();
    disown_spans();
    SpinLock::release_all_in_child();
    disown_pause();
    forget_subscriptions();
    restart_recordings_in_child();
  });
}

// This runs when the library is loaded, before anything can take the Lock. A fork that found the
// Lock held with no handlers registered would leave it locked in the child for good.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork(Lock::acquire, Lock::release, continue_in_child);
}

}  // namespace

void start_collector() {
  Lock lock;
  // Starting allocates memory, so a malloc that reports to ITT brings this thread back here.
  static bool begun;
  if (std::exchange(begun, true)) return;
  prepare_spans();
  atexit(finish_at_exit);
  start_from_environment();
  collector_started = true;
}

}  // namespace collector
