// The fast path records a plain task, which has only a domain and a name, without building an
// Event, taking the Lock or allocating. It appends a short record straight to the thread's chunk of
// the packed file, so it is open only while that file is the only output. Arguments and counters
// have fast paths of the same kind, beside their entry points.
//
// Each function returns null or false, having recorded nothing, when it cannot do the job. The
// caller then takes the general path through Thread::send, which also opens the fast path again.
//
// Inlining is forced, because the compiler would otherwise add a call to every task's begin.
#pragma once

#include "core/thread.h"

namespace collector {

// Returns the calling thread if its fast path is open, and null otherwise.
inline Thread* thread_on_fast_path() {
  const ThreadSlot& slot = this_thread;
  Thread* thread = slot.thread;
  bool open =
      thread && !slot.depth && thread->fast_path.epoch == epoch.load(std::memory_order_relaxed);
  return open ? thread : nullptr;
}

// Returns the calling thread, whose innermost task is then the new one.
[[gnu::always_inline]] inline Thread* begin_on_fast_path(const Domain* domain, const Name* name) {
  Thread* thread = thread_on_fast_path();
  if (!thread || !domain || !name) return nullptr;
  std::vector<Task>& stack = thread->stack;
  if (stack.size() == stack.capacity()) return nullptr;
  if (!(domain->outputs.load(std::memory_order_relaxed) & thread->fast_path.output)) return nullptr;
  Cursor& cursor = *thread->fast_path.cursor;
  if (!cursor.defined.has(domain, name)) return nullptr;
  uint64_t time = thread->clock.now();
  if (!cursor.put_short_begin(time, domain->index, name->index)) return nullptr;
  // The Task is filled in place. Copying one that was just built makes the CPU wait for its own
  // stores.
  Task& task = stack.emplace_back();
  task.domain = domain;
  task.name = name;
  task.began = time;
  task.epoch = thread->fast_path.epoch;
  task.seen = thread->fast_path.output;
  return thread;
}

[[gnu::always_inline]] inline bool end_on_fast_path(const Domain* domain) {
  Thread* thread = thread_on_fast_path();
  if (!thread || thread->stack.empty()) return false;
  const Task& task = thread->stack.back();
  if (task.domain != domain || task.epoch != thread->fast_path.epoch || !task.seen) return false;
  if (!thread->fast_path.cursor->put_short_end(thread->clock.now())) return false;
  thread->stack.pop_back();
  return true;
}

}  // namespace collector
