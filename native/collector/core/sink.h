// The interface of a sink, which is a place where events go: a file, a subscriber or another
// profiler.
#pragma once

#include <memory>
#include <string>

#include "core/event.h"

namespace collector {

// Takes one thread's events into a sink. Only that thread calls it, and without the Lock.
class Writer {
 public:
  virtual ~Writer() = default;

  // Returns whether the event was taken. If it refuses a task's begin, it is offered nothing more
  // of that task. A thread learns of changes late, so this may be called after the sink has ended.
  virtual bool write(const Event& event) = 0;
};

enum class Ending {
  // The recording has stopped. The sink leaves a complete trace and takes no more events.
  kStopped,
  // The process is exiting. The sink leaves a complete trace, but more events may still come.
  kExiting,
  // This is a forked child, which never uses or destroys the sink again. The sink must not touch
  // anything that it shares with the parent.
  kForked,
};

// Every method is called with the Lock held, so it leaves work on the disk to Lock::afterwards. A
// sink outlives its writers.
class Sink {
 public:
  virtual ~Sink() = default;

  // Each thread calls this itself, at its first event for this sink. A sink that has failed may
  // return null.
  virtual std::unique_ptr<Writer> open(uint32_t tid) = 0;

  // Takes a new domain, track or module, for a sink that describes them before they are used. To
  // get those that were defined before the sink was added, call replay_definitions.
  virtual void define(const Event&) {}

  // Takes a warning for whoever reads the trace.
  virtual void note(const std::string&) {}

  virtual void end(Ending ending) = 0;
};

}  // namespace collector
