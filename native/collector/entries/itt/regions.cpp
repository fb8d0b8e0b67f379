// Regions, frames and ITT's events, which are named spans that need not end.

#include <mutex>
#include <unordered_map>

#include "base/spin_lock.h"
#include "core/spans.h"
#include "entries/itt/entries.h"

namespace collector {
namespace {

// Holds the names of the frames whose ids have the same hash. ITT never says when an id is no
// longer needed. A name is used right after it is given, so the oldest is forgotten when there is
// no room.
class FrameNames {
 public:
  static FrameNames& of(Id id) {
    static FrameNames all[4096];
    return all[id.hash() % std::size(all)];
  }

  const Name* get(Id id) {
    if (!given_.load(std::memory_order_relaxed)) return nullptr;
    std::lock_guard guard(lock_);
    Named* found = find(id);
    return found ? found->name : nullptr;
  }

  void set(Id id, const Name* name) {
    std::lock_guard guard(lock_);
    Named* found = find(id);
    (found ? *found : names_[given_++ % std::size(names_)]) = {id, name};
  }

 private:
  struct Named {
    Id id;
    const Name* name = nullptr;
  };

  Named* find(Id id) {
    for (Named& named : names_)
      if (named.id == id) return &named;
    return nullptr;
  }

  SpinLock lock_;
  std::atomic<uint32_t> given_{0};
  Named names_[16];
};

const Name* frame_name(Id id) { return id ? FrameNames::of(id).get(id) : nullptr; }

// The string handles, by their addresses.
struct Handles {
  std::unordered_map<uintptr_t, const Name*> names;
  // How many of our own are listed. They are added only once a frame asks for one.
  uint32_t listed = 0;
};

// SEA's clients name a submitted frame by putting a string handle into its id's d3. Others may put
// any number there, so it is looked up and never followed.
const Name* submitted_frame_name(const IttId* id) {
  if (!id) return nullptr;
  if (id->d3) {
    Lock lock;
    Handles& handles = immortal<Handles>();
    for (; const Name* name = name_at(handles.listed + 1); ++handles.listed)
      handles.names[reinterpret_cast<uintptr_t>(&name->handle)] = name;
    if (auto found = handles.names.find(id->d3); found != handles.names.end()) return found->second;
  }
  return frame_name(*id);
}

Span described(const Thread& thread, packed::SpanType type, const Domain* domain, const Name* name,
               Id id) {
  Span span;
  span.type = type;
  span.track = thread.track;
  span.domain = domain;
  span.name = name;
  span.id = id;
  return span;
}

void begin(Thread& thread, packed::SpanType type, const Domain* domain, const Name* name, Id id,
           Id parent = {}) {
  begin_span(thread, described(thread, type, domain, name, id), parent, thread.outputs_for(domain));
}

Id id_or_null(const IttId* id) { return id ? Id(*id) : Id(); }

const Domain* event_domain() { return intern_domain("events"); }

// An event's handle is the index of its name.
const Name* event_name(int event) {
  Lock lock;
  return name_at(event);
}

}  // namespace

void name_frame(Id id, std::string_view name) { FrameNames::of(id).set(id, intern_name(name)); }

void note_foreign_handle(const IttString* handle, const Name* name) {
  Lock lock;
  immortal<Handles>().names[reinterpret_cast<uintptr_t>(handle)] = name;
}

namespace entry {

void region_begin(const IttDomain* domain, IttId id, IttId parent, IttString* name) {
  with_thread([&](Thread& thread) {
    begin(thread, packed::kRegion, domain_of(domain), name_of(name), id, parent);
  });
}

void region_end(const IttDomain* domain, IttId id) {
  with_thread([&](Thread& thread) {
    end_span(thread, span_key(packed::kRegion, domain_of(domain), id), 0);
  });
}

void frame_begin_v3(const IttDomain* domain, IttId* id) {
  with_thread([&](Thread& thread) {
    begin(thread, packed::kFrame, domain_of(domain), frame_name(id_or_null(id)), id_or_null(id));
  });
}

void frame_end_v3(const IttDomain* domain, IttId* id) {
  with_thread([&](Thread& thread) {
    end_span(thread, span_key(packed::kFrame, domain_of(domain), id_or_null(id)), 0);
  });
}

void frame_submit_v3(const IttDomain* domain, IttId* id, uint64_t start, uint64_t end) {
  with_thread([&](Thread& thread) {
    Span span = described(thread, packed::kFrame, domain_of(domain), submitted_frame_name(id),
                          id_or_null(id));
    span.at = start == ITT_TIMESTAMP_NONE ? 0 : start;
    submit_span(thread, span, end == ITT_TIMESTAMP_NONE ? 0 : end, thread.outputs_for(span.domain));
  });
}

IttDomain* frame_create(const char* domain) { return domain_create(domain); }
void frame_begin(IttDomain* frame) { frame_begin_v3(frame, nullptr); }
void frame_end(IttDomain* frame) { frame_end_v3(frame, nullptr); }

int event_create(const char* name, int length) {
  int event = 0;
  guarded([&] { event = intern_name(counted_text(name, length))->index; });
  return event;
}

int event_start(int event) {
  with_thread([&](Thread& thread) {
    if (const Name* name = event_name(event))
      begin(thread, packed::kEvent, event_domain(), name, {});
  });
  return 0;
}

int event_end(int event) {
  with_thread([&](Thread& thread) {
    if (const Name* name = event_name(event)) end_span(thread, event_key(event_domain(), name), 0);
  });
  return 0;
}

}  // namespace entry
}  // namespace collector
