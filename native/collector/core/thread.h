// A thread's open tasks and its connections to the outputs.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "core/outputs.h"

namespace collector {

struct Thread {
  Thread();

  // Renews the connections if the outputs have changed.
  void catch_up();

  // Lets the next plain tasks skip the sinks' interface, if nothing stands in the way.
  void open_lane();

  // The outputs that take a new event of this domain now.
  OutputSet takers(const Domain* domain) const {
    return muted || ignored ? 0 : domain->outputs.load(std::memory_order_relaxed);
  }

  // The outputs that have this task's begin.
  OutputSet witnesses(const Task& task) const;

  OutputSet output_of(const Sink* sink) const;

  // Returns the outputs that took it.
  OutputSet send(const Event& event, OutputSet to);

  // Stamps it, and sends it to those that take its domain.
  void send_now(Event& event);

  Event name_event() const;

  // In a forked child: the open tasks and the connections are the parent's.
  void disown();

  // While `lane_epoch` is current, short records go straight to `lane`, of output `lane_output`.
  Cursor* lane = nullptr;
  uint32_t lane_epoch = 0;
  OutputSet lane_output = 0;
  ThreadClock clock;
  std::vector<Task> stack;

  // Per domain, the open tasks that were past the depth limit.
  std::map<const Domain*, uint64_t> too_deep;
  const Track* track = nullptr;
  std::string name;
  uint32_t tid;
  uint32_t known_epoch = 0;
  bool named = false;
  bool muted = false;
  bool ignored = false;
  // Its previous call was a handshake, whose trigger arrives without its variadic arguments.
  bool just_shook_hands = false;

 private:
  struct Connection {
    Output output;
    std::unique_ptr<Writer> writer;
    bool opened = false;
  };

  void connect(Connection& connection, const Event& first);

  std::vector<std::unique_ptr<Connection>> connections_;
};

struct ThreadSlot {
  Thread* thread;
  // How many calls into the collector are under way on this thread.
  unsigned depth;
};
// Any other model allocates on a thread's first access, and an instrumented malloc would call us
// again before `depth` could stop it.
[[gnu::tls_model("initial-exec")]] inline thread_local ThreadSlot this_thread;

// Creates the calling thread's state, which is freed when it exits.
Thread& current_thread();

}  // namespace collector
