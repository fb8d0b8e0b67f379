// Starts the collector, and takes it through fork and exit.

#include "entries/call.h"

#include <stdlib.h>
#include <unistd.h>

#include <utility>

#include "base/lock.h"
#include "base/modules.h"
#include "base/spin_lock.h"
#include "core/samples.h"
#include "core/spans.h"
#include "core/thread_directory.h"
#include "recordings/pauses.h"
#include "recordings/subscriptions.h"

namespace collector {
namespace {

void finish_at_exit() {
  with_thread(show_pause_so_far);
  guarded(finish_recordings_at_exit);
}

void before_fork() {
  Lock::acquire();
  wait_for_module_searches();
  forking_process = getpid();
  // The fast path would let an earlier fork handler write into the parent's file from the child.
  if (this_thread.thread) this_thread.thread->fast_path.epoch = 0;
}

void continue_in_parent() {
  forking_process = 0;
  Lock::release();
}

// This runs when the library is loaded, before anything can take the Lock. A fork that found the
// Lock held with no handlers registered would leave it locked in the child for good.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, continue_in_parent, continue_in_child);
}

}  // namespace

void continue_in_child() {
  const int parent = forking_process;
  if (!parent || parent == getpid()) return;
  forking_process = 0;
  Lock::reset_in_child();
  forget_module_searches();
  if (!collector_started) return;
  guarded([] {
    if (this_thread.thread) this_thread.thread->disown();
    thread_directory().clear();
    forget_samples();
    disown_spans();
    SpinLock::release_all_in_child();
    disown_pause();
    forget_subscriptions();
    restart_recordings_in_child();
  });
}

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
