// Every call from outside the collector runs its body through one of these wrappers, unless it
// takes the fast path or needs none of the collector's state.
#pragma once

#include <atomic>
#include <cerrno>
#include <exception>

#include "core/thread.h"
#include "core/warnings.h"
#include "recordings/recordings.h"

namespace collector {

inline std::atomic<bool> collector_started{false};

// The parent's pid while a fork is under way, and otherwise 0.
inline std::atomic<int> forking_process{0};

// Makes the collector fit for use in a forked child. Anywhere else, or a second time, it does
// nothing.
void continue_in_child();

// Starts what the environment asks for, and arranges to finish it at exit. Later calls do nothing.
void start_collector();

// Runs `body` so that the host sees no exception and no change to errno. It starts the collector on
// first use.
template <class Body>
void guarded(Body&& body) {
  // A library that was loaded before ours has its fork handler run first, and OpenMP's calls us.
  if (forking_process.load(std::memory_order_relaxed)) continue_in_child();
  struct Scope {
    int error = errno;
    Scope() { ++this_thread.depth; }
    ~Scope() { --this_thread.depth, errno = error; }
  } scope;
  try {
    if (!collector_started.load(std::memory_order_acquire)) start_collector();
    body();
  } catch (const std::exception&) {
    try {
      warn("out of memory; some events are missing");
    } catch (const std::exception&) {
      // There is not even enough memory for the warning.
    }
  }
}

// Writes the begins of the thread's held tasks. It is defined in itt/tasks.cpp.
void begin_held_tasks(Thread& thread);

// Wraps a call that records, and passes `body` the calling thread. The collector itself can cause
// such a call, through a malloc that reports to ITT or a profiler that we forward to. That call is
// not the program's, so it is dropped.
template <class Body>
void with_thread(Body&& body) {
  if (this_thread.depth) return;
  guarded([&] {
    Thread& thread = current_thread();
    // They belong to the outputs that the thread had when they began.
    if (!thread.held.empty()) begin_held_tasks(thread);
    thread.catch_up();
    body(thread);
    thread.after_handshake = false;
    if (autocut_due.load(std::memory_order_relaxed)) cut_automatically();
    if (!thread.fast_path.epoch && !forking_process.load(std::memory_order_relaxed))
      thread.open_fast_path();
  });
}

// Wraps a call that makes a handle. Clients crash on NULL, so on failure it returns a blank handle.
template <class Handle, class Body>
Handle* create(Body&& body) {
  alignas(16) static char blank[128];
  void* handle = blank;
  guarded([&] { handle = body(); });
  return static_cast<Handle*>(handle);
}

inline std::string_view text_or_empty(const char* text) { return text ? text : ""; }

}  // namespace collector
