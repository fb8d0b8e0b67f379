// What the entry points hand to the sinks.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "itt_abi.h"
#include "packed_format.h"

namespace collector {

using packed::Kind;

// A set of outputs, one bit each.
using OutputSet = uint32_t;

// Names, domains and tracks are immortal. Their texts end in NUL.
struct Name {
  IttString handle;
  std::string_view text;
  uint32_t index;
};

struct Domain {
  IttDomain handle;
  std::string_view text;
  uint32_t index;
  std::atomic<OutputSet> outputs{0};
};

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
};

// A task or span that has begun.
struct Task {
  const Domain* domain = nullptr;
  const Name* name = nullptr;
  uint64_t began = 0;
  // The outputs that have its begin, and their epoch: only they get what follows.
  uint32_t epoch = 0;
  OutputSet seen = 0;
  uint64_t at = 0;
  uint64_t address = 0;
  Id id;
};

struct Span : Task {
  packed::SpanType type = packed::kOverlapped;
  const Track* track = nullptr;
  uint32_t tid = 0;
};

// One record of docs/format.md, with what its numbers refer to.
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
  // For a task end: no task of another domain was opened inside it and left open.
  bool innermost = false;
  uint64_t time = 0;
  packed::Fields fields;
  std::string_view data;
  const Domain* domain;
  const Name* name;
  const Track* track = nullptr;
  // A sync object's type.
  const Name* type_name = nullptr;
  // What begins, ends or is described. If that is a span, both are set.
  const Task* task = nullptr;
  const Span* span = nullptr;
};

Event begin_event(const Task& task);
Event begin_event(const Span& span);

size_t number_size(uint64_t type);

// One of ITT's numbers, widened.
struct Number {
  static Number read(uint64_t type, const void* source);

  bool is_real = false;
  __int128_t integer = 0;
  double real = 0;
};

}  // namespace collector
