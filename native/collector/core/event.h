// The events that the entry points hand to the sinks, and the objects that those refer to.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "collector_tasks.h"
#include "packed_format.h"

namespace collector {

using packed::Kind;

// A set of outputs, with one bit for each.
using OutputSet = uint32_t;

// Domains, tracks and lasting names are never freed, and their indexes count from 1. A passing name
// lives only as long as the task or call that has it, and its index is a hash of its text. All
// texts end in NUL.
struct Name {
  bool is_passing() const { return index & packed::kHashedIndex; }

  IttString handle;
  std::string_view text;
  uint64_t index;
  // A function's name also says where that is defined. `file` is null in every other name.
  const Name* file = nullptr;
  uint32_t line = 0;
  bool is_library = false;
};

// Keeps a passing name alive. It is null for a lasting one.
using NameKeeper = std::shared_ptr<const Name>;

struct Domain {
  IttDomain handle;
  std::string_view text;
  uint32_t index;
  // The outputs whose filters accept this domain.
  std::atomic<OutputSet> outputs{0};
};

// A row of the timeline that the program has named, and can use in place of a thread's own.
struct Track {
  const Name* group;
  const Name* name;
  uint32_t index;
};

struct Id {
  uint64_t d1 = 0, d2 = 0;

  Id() = default;
  Id(uint64_t first, uint64_t second) : d1(first), d2(second) {}
  Id(const IttId& id) : d1(id.d1), d2(id.d2) {}
  explicit operator bool() const { return d1 | d2; }
  bool operator==(const Id& other) const { return d1 == other.d1 && d2 == other.d2; }

  // Ids are often addresses or count up, so every bit of them must reach the result's low bits.
  uint64_t hash() const {
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
    __uint128_t product = __uint128_t{d1 * kOdd + d2} * kOdd;
    return product >> 64 ^ product;
  }
};

// A task or span that has begun.
struct Task {
  // With the implicit constructor, GCC clears a Task or a Span with a slow string instruction.
  Task() {}

  const Domain* domain = nullptr;
  const Name* name = nullptr;
  // The time of the begin call, which also identifies the task.
  uint64_t began = 0;
  // `seen` holds the outputs that took the begin, and only they get the task's metadata and end.
  // The epoch of the begin tells them from later outputs that were given the same bits.
  uint32_t epoch = 0;
  OutputSet seen = 0;
  // The timestamp that the caller gave for the begin, or 0 if it gave none.
  uint64_t at = 0;
  // The address of the function, for a task that is named after one.
  uint64_t address = 0;
  Id id;
  // Its parent in the flow of work, if the caller gave one.
  TaskRef within{};
  // For a function's call: the `began` of the task that it lies within, directly or by its callers.
  uint64_t flow = 0;
  NameKeeper name_keeper;
};

// A span belongs to the process rather than to a thread's stack. See core/spans.h.
struct Span : Task {
  packed::SpanType type = packed::kOverlapped;
  const Track* track = nullptr;
  uint32_t tid = 0;
  // This overlapped task is the rest of the task `within`.
  bool continues = false;
};

struct TaskPath;

// One frame of a sampled stack. Its index is a hash of it and of the frames outside it.
struct StackFrame {
  uint64_t index;
  const Name* function;
  uint64_t line;
};

// One record of docs/format.md, together with the objects that its numbers refer to.
struct Event {
  Event(Kind event_kind, const Domain* in = nullptr, const Name* called = nullptr)
      : kind(event_kind), domain(in), name(called) {
    fields.domain = domain ? domain->index : 0;
    fields.name = name ? name->index : 0;
  }

  void set_id(Id id) { fields.id1 = id.d1, fields.id2 = id.d2; }
  void set_other(Id id) { fields.other1 = id.d1, fields.other2 = id.d2; }
  void set_track(const Track* on) { track = on, fields.track = on ? on->index : 0; }

  Kind kind;
  // This is true for a task's end if no task of another domain is still open inside it.
  bool innermost = false;
  // This is true for a task's begin that is sent some time after it happened.
  bool is_late = false;
  uint64_t time = 0;
  packed::Fields fields;
  std::string_view data;
  const Domain* domain;
  const Name* name;
  const Track* track = nullptr;
  // The name of a sync object's type.
  const Name* type_name = nullptr;
  // The tasks inside which a heap block was allocated.
  const TaskPath* path = nullptr;
  // A sample's stack, outermost first.
  const std::vector<StackFrame>* frames = nullptr;
  // The task that this event begins, ends or describes. If that is a span, both pointers are set.
  const Task* task = nullptr;
  const Span* span = nullptr;
};

Event definition_of(const Name& name);
Event definition_of(const Domain& domain);
Event definition_of(const Track& track);

Event begin_event(const Task& task);
Event begin_event(const Span& span);

// Returns an event with the fields that a span's begin and its end both have.
Event event_about(Kind kind, const Span& span);

}  // namespace collector
