// The interface of a back end, which makes the calls of one other profiler.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/event.h"

namespace collector::forward {

// A task, span or marker that is being forwarded. The name is never empty and is never freed.
struct Item {
  const Domain* domain;
  const char* name;
  // The thread that is making the call.
  uint32_t tid;

  // Such an item is one of omnitrace's regions, which our bridge passed on as an ITT task.
  bool came_from_omnitrace() const { return domain && domain->text == "omnitrace"; }
};

// One back end serves every thread, and its methods are called without the Lock.
//
// It looks for its tool's library when it is offered an item, and refuses the item if the library
// is not there. It must not look in its constructor, which runs under the Lock: a library that
// annotates while it is being loaded takes the loader's lock and ours in the opposite order.
class BackEnd {
 public:
  virtual ~BackEnd() = default;

  // Begin and end a task that nests on its thread. `push` returns whether the tool took the task.
  virtual bool push(const Item& task) = 0;
  virtual void pop(const Item& task) = 0;

  // Returns whether `pop` can end any open task. If not, it always ends the innermost.
  virtual bool pops_by_name() const { return false; }

  // Begin and end a span, which need not nest and may end on another thread. If the tool took the
  // span, `start` returns the number that `stop` will be given.
  virtual std::optional<uint64_t> start(const Item& span) = 0;
  virtual void stop(const Item& span, uint64_t number) = 0;

  // Returns whether the tool took the marker.
  virtual bool mark(const Item& marker) = 0;

  // This is called before each event of a thread, for calls that only that thread can make.
  virtual void before_event(uint32_t /*tid*/) {}

  // Returns whether the back end has found its tool for good. From then on it is offered every item
  // and the other back ends get none, so that one tool shows the rest of the run.
  virtual bool is_bound() const = 0;

  // Completes the warning "tasks are not forwarded while ...". It returns an empty text if the back
  // end has given a warning of its own.
  virtual std::string what_is_missing() const = 0;
};

}  // namespace collector::forward
