// The interface of a back end, which makes the calls of one other profiler.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/registry.h"

namespace collector::forward {

// A task keeps at most this many arguments until its end, each of at most this many bytes.
inline constexpr size_t kMostArguments = 64, kLongestArgument = 1024;

struct Argument {
  std::string key;
  // One of ITT's number types, or a packed::DataType.
  uint64_t type;
  std::string bytes;
};

// A task, span, marker or counter that is being forwarded. The name is never empty.
struct Item {
  const Domain* domain;
  const Name* name;
  // The thread that is making the call.
  uint32_t tid;
  NameKeeper name_keeper{};
  // Only a DetailedBackEnd gets any.
  std::vector<Argument> arguments{};

  // Returns a copy of the name that is never freed.
  const char* lasting_text() const { return lasting(name)->text.data(); }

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

  // Returns whether the tool keeps two open tasks on one stack, and so cannot pop the outer first.
  virtual bool share_a_stack(const Item&, const Item&) const { return true; }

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

// A back end whose tool also takes arguments, counters, thread names, and events that have their
// own times. It is the only back end of its target.
class DetailedBackEnd : public BackEnd {
 public:
  enum Past { kInstant, kNested, kOverlapping };

  // Sends a marker, task or span that is over, with its times on our clock.
  virtual void submit(const Item& item, Past shape, uint64_t began, uint64_t ended) = 0;
  virtual void count(const Item& counter, double value) = 0;
  virtual void name_thread(uint32_t tid, const std::string& name) = 0;
};

}  // namespace collector::forward
