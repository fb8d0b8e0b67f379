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

// What a thread needs to record a plain task without building an Event. See core/fast_path.h.
struct FastPath {
  // The packed file's writer sets this when it is offered an event, and `catch_up` clears it.
  Cursor* cursor = nullptr;
  // The fast path is open while this equals the process's epoch, which is never 0.
  uint32_t epoch = 0;
  // The output that `cursor` writes into.
  OutputSet output = 0;
};

struct Thread {
  Thread();

  // Renews the connections and `muted` if the epoch has advanced.
  void catch_up();

  // Opens the fast path if nothing needs the general path, and closes it otherwise.
  void update_fast_path();

  // Returns the outputs that would take a new event of this domain now.
  OutputSet outputs_for(const Domain* domain) const {
    return muted || ignored ? 0 : domain->outputs.load(std::memory_order_relaxed);
  }

  // Returns the outputs that took this task's begin and are still switched on.
  OutputSet outputs_with_begin(const Task& task) const;

  // Returns the bit of the output that has this sink, or 0 if there is none.
  OutputSet output_of(const Sink* sink) const;

  // Offers the event to the outputs in `to`, and returns those that took it.
  OutputSet send(const Event& event, OutputSet to);

  // Gives the event the current time, and offers it to the outputs that take its domain.
  void send_now(Event& event);

  // Returns the event that tells a sink this thread's name.
  Event name_event() const;

  // In a forked child, gives up the open tasks and the connections, which belong to the parent.
  void disown();

  FastPath fast_path;
  ThreadClock clock;
  // The open tasks of every domain, with the innermost last.
  std::vector<Task> stack;

  // Counts, for each domain, the open tasks that were left out for passing the depth limit.
  std::map<const Domain*, uint64_t> too_deep;
  const Track* track = nullptr;
  std::string name;
  uint32_t tid;
  uint32_t known_epoch = 0;
  // The program chose `name`. Otherwise it is the operating system's name for the thread.
  bool named = false;
  // This is the thread's copy of `paused`.
  bool muted = false;
  // The program has called __itt_thread_ignore on this thread.
  bool ignored = false;
  // The thread's previous call was a handshake. So the next one is the call that triggered the
  // handshake, and the static part passes that on without its variadic arguments.
  bool after_handshake = false;

 private:
  struct Connection {
    Output output;
    std::unique_ptr<Writer> writer;
    bool opened = false;
  };

  void connect(Connection& connection, const Event& first);

  std::vector<std::unique_ptr<Connection>> connections_;
};

// Returns the calling thread's state. It is created on first use and freed when the thread exits.
Thread& current_thread();

}  // namespace collector
