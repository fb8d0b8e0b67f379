// The way in for every call from outside.
#pragma once

#include <atomic>
#include <cerrno>
#include <exception>

#include "core/thread.h"
#include "core/warnings.h"
#include "recordings/recordings.h"

namespace collector {

inline std::atomic<bool> collector_started{false};

// Starts what the environment asks for, and arranges to finish it at exit. Later calls do nothing.
void start_collector();

// Keeps errno and exceptions from the host, and starts the collector on first use.
template <class Body>
void guarded(Body&& body) {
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
      // Not even the message could be made.
    }
  }
}

// For a call that records. One that the collector itself caused, through an instrumented malloc
// or a bridge, is not the program's and is dropped.
template <class Body>
void with_thread(Body&& body) {
  if (this_thread.depth) return;
  guarded([&] {
    Thread& thread = current_thread();
    thread.catch_up();
    body(thread);
    thread.after_handshake = false;
    if (autocut_due.load(std::memory_order_relaxed)) cut_automatically();
    thread.update_fast_path();
  });
}

// For a call that makes a handle. Clients crash on NULL, so failure gives a blank one.
template <class Handle, class Body>
Handle* create(Body&& body) {
  alignas(16) static char blank[128];
  void* handle = blank;
  guarded([&] { handle = body(); });
  return static_cast<Handle*>(handle);
}

inline std::string_view text_or_empty(const char* text) { return text ? text : ""; }

}  // namespace collector
