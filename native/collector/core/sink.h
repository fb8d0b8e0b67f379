// Where events go: a file, a subscriber or another profiler.
#pragma once

#include <memory>
#include <string>

#include "core/event.h"

namespace collector {

class Cursor;
struct Thread;

// One thread's way into a sink. Only that thread calls it, and without the Lock.
class Writer {
 public:
  virtual ~Writer() = default;

  // False if the event was not taken. After a refused begin, nothing more of that task is offered.
  // A writer may still be called after its sink was closed.
  virtual bool write(const Event& event) = 0;

  // Called after any change to the outputs. Where this is the only one, the thread appends short
  // records to the result by itself.
  virtual Cursor* refresh() { return nullptr; }
};

// Every method is called with the Lock held. A sink outlives its writers.
class Sink {
 public:
  virtual ~Sink() = default;

  // On the thread's first event for this sink. May be null, if the sink has failed.
  virtual std::unique_ptr<Writer> open(const Thread& thread) = 0;

  // A new name, domain, track, module or path. For the earlier ones, call replay_definitions.
  virtual void define(const Event&) {}

  // A warning for whoever reads the trace.
  virtual void note(const std::string&) {}

  virtual void cut(const std::string& /*name*/, uint64_t /*time*/) {}
  virtual void set_ring(uint64_t /*period_ns*/) {}

  // Leave a complete trace. If the process is exiting, more events may still come.
  virtual void finish() {}

  // After finish: take no more.
  virtual void close() {}

  // In a forked child, which then leaks the sink: touch nothing that the parent shares.
  virtual void abandon() {}
};

}  // namespace collector
