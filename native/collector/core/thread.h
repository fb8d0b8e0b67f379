// A thread's open tasks and its connections to the outputs.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "core/cursor.h"
#include "core/outputs.h"
#include "core/switches.h"
#include "core/thread_slot.h"

namespace collector {

// What a thread needs to write a short record without building an Event. See core/fast_path.h for
// plain tasks, and core/short_records.h for the rest.
struct FastPath {
  // The packed file's writer sets this when it is offered an event, and `catch_up` clears it.
  Cursor* cursor = nullptr;
  // The fast path is open while this equals the process's epoch, which is never 0.
  uint32_t epoch = 0;
  // The output that `cursor` writes into.
  OutputSet output = 0;
  // The file's version has the records of core/short_records.h.
  bool has_forms = false;
};

// A ring repeats a thread's name in every chunk, so the name must be short.
inline constexpr size_t kMaxThreadName = 1024;

// A task that has begun, but is not written yet because it may turn out to be too short.
struct HeldTask {
  const Domain* domain;
  const Name* name;
  uint64_t began;
  TaskRef within;
};

struct Thread {
  Thread();
  ~Thread();

  // Renews the connections and `muted` if the epoch has advanced.
  void catch_up() {
    if (known_epoch != epoch.load(std::memory_order_relaxed)) renew();
  }

  // Opens the fast path if nothing needs the general path. Whoever changes something that does need
  // it must close the fast path.
  void open_fast_path();
  void close_fast_path() { fast_path.epoch = 0; }

  // Returns whether the open fast path's file has this task's begin.
  bool is_on_fast_path(const Task& task) const {
    return outputs_with_begin(task) & fast_path.output;
  }

  // Returns the outputs that would take a new event of this domain now.
  OutputSet outputs_for(const Domain* domain) const {
    return muted || ignored ? 0 : domain->outputs.load(std::memory_order_relaxed) & ~uninterested();
  }

  // Returns the outputs that take nothing from the call that is under way.
  OutputSet uninterested() const {
    return serves_nvtx ? outputs_without_nvtx.load(std::memory_order_relaxed) : 0;
  }

  // Returns the outputs that took this task's begin and are still switched on.
  OutputSet outputs_with_begin(const Task& task) const {
    return task.epoch == known_epoch ? task.seen : task.seen & outputs_as_old_as(task.epoch);
  }

  // Returns where to write a short record for the outputs in `to`, or null if they need an Event.
  Cursor* short_cursor(OutputSet to) const {
    bool usable = fast_path.epoch && fast_path.has_forms && to == fast_path.output;
    return usable ? fast_path.cursor : nullptr;
  }

  // Returns the bit of the output that has this sink, or 0 if there is none.
  OutputSet output_of(const Sink* sink) const;

  // Offers the event to the outputs in `to`, and returns those that took it.
  OutputSet send(const Event& event, OutputSet to);

  // Gives the event the current time, and offers it to the outputs that take its domain.
  void send_now(Event& event);

  // Returns the event that tells a sink this thread's name.
  Event name_event() const;

  // Brings the thread directory and `name`, `named` and `ignored` into agreement.
  void update_directory();

  // In a forked child, gives up the open tasks and the connections, which belong to the parent.
  void disown();

  FastPath fast_path;
  ThreadClock clock;
  // The open tasks of every domain, with the innermost last.
  std::vector<Task> stack;
  // These lie inside the tasks of `stack`. The fast path is closed while there are any.
  std::vector<HeldTask> held;

  // Counts, for each domain, the open tasks that were left out for passing the depth limit.
  std::map<const Domain*, uint64_t> too_deep;
  const Track* track = nullptr;
  // This domain's tasks end as soon as a task around them does.
  const Domain* tied = nullptr;
  std::string name;
  uint32_t tid;
  uint32_t known_epoch = 0;
  // The shard that holds the spans which this thread begins, and a time before the first of them.
  // Both are 0 until it uses a span. See core/spans.cpp.
  unsigned span_shard = 0;
  uint64_t spans_since = 0;
  // The program chose `name`. Otherwise it is a suggested one, or the operating system's.
  bool named = false;
  // This is the thread's copy of `paused`.
  bool muted = false;
  // The program has called __itt_thread_ignore on this thread.
  bool ignored = false;
  // The ITT calls that it is making stand for a call of NVTX. See entries/nvtx/translation.h.
  bool serves_nvtx = false;
  // It is no real thread, and writes the past events of another. See entries/steps.cpp.
  bool is_guest = false;
  // The thread's previous call was a handshake. So the next one is the call that triggered the
  // handshake, and the static part passes that on without its variadic arguments.
  bool after_handshake = false;

 private:
  struct Connection {
    Output output;
    std::unique_ptr<Writer> writer;
    bool opened = false;
  };

  void renew();
  OutputSet outputs_as_old_as(uint32_t then) const;
  void connect(Connection& connection, const Event& first);

  std::vector<std::unique_ptr<Connection>> connections_;
};

// Creates the calling thread's state, which is freed when the thread exits.
Thread& create_thread();

inline Thread& current_thread() {
  return this_thread.thread ? *this_thread.thread : create_thread();
}

}  // namespace collector
