#include "recordings/pauses.h"

#include <utility>

#include "base/lock.h"
#include "core/registry.h"
#include "core/spans.h"

namespace collector {
namespace {

// The start of a pause whose span has not been written yet, or 0 if there is no such pause.
uint64_t unshown_since;
// The number of open pause spans. It is more than 1 only if threads pause and resume at the same
// time.
unsigned shown;
bool detached;

bool set_paused(bool value) {
  Lock lock;
  if (detached || paused.exchange(value) == value) return false;
  if (!value) listening_since = read_clock();
  advance_epoch();
  return true;
}

Span pause_span(uint64_t at) {
  Span span;
  span.type = packed::kRegion;
  span.domain = collector_domain();
  span.name = intern_name("PAUSE");
  span.at = at;
  return span;
}

// Writes the end of the current pause's span, and its begin too if that is missing. Sets
// `unshown_since` to `next`.
void end_pause_span(Thread& thread, uint64_t next) {
  uint64_t since;
  unsigned open;
  {
    Lock lock;
    since = std::exchange(unshown_since, next);
    open = std::exchange(shown, 0);
  }
  while (open--) end_span(thread, key_of(pause_span(0)), 0);
  if (since) submit_span(thread, pause_span(since), 0, collector_domain()->outputs);
}

}  // namespace

void pause(Thread& thread) {
  if (!set_paused(true)) return;
  begin_span(thread, pause_span(0), {}, collector_domain()->outputs);
  {
    Lock lock;
    if (paused) return void(++shown);
  }
  // Another thread has resumed before this span was there for it to end, so end it here.
  end_span(thread, key_of(pause_span(0)), 0);
}

void resume(Thread& thread) {
  if (set_paused(false)) end_pause_span(thread, 0);
}

void detach() {
  Lock lock;
  set_paused(true);
  detached = true;
}

bool is_detached() { return detached; }

void start_paused() {
  if (set_paused(true)) unshown_since = read_clock();
}

void show_pause_so_far(Thread& thread) {
  {
    Lock lock;
    if (!paused || detached) return;
  }
  end_pause_span(thread, read_clock());
}

void disown_pause() { unshown_since = paused && !detached ? read_clock() : 0; }

}  // namespace collector
