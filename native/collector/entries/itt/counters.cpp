// Counters and histograms.

#include <map>

#include "core/code_addresses.h"
#include "entries/itt/entries.h"

// This is the layout of a counter that a static part made before the handshake.
struct IttCounter {
  const char* name;
  void* wide_name;
  const char* domain;
  void* wide_domain;
  int type;
  long index;
  int tag;
  void* owner;
};

namespace collector {
namespace {

struct Counter {
  IttCounter handle{};
  const Domain* domain;
  const Name* name;
  Number value;
};

using Counters = std::map<std::tuple<const Domain*, const Name*, int>, Counter>;
using Histograms = std::map<std::tuple<const Domain*, const Name*, int, int>, IttHistogram>;

int number_type(int type) { return type > 0 && number_size(type) ? type : ITT_TYPE_U64; }

Counter& find_counter(const Domain* domain, const Name* name, int given_type) {
  int type = number_type(given_type);
  Lock lock;
  auto [at, added] = immortal<Counters>().try_emplace({domain, name, type});
  Counter& counter = at->second;
  if (added) {
    counter.handle = {name->text.data(), {}, domain->text.data(), {}, type, 0, kOurTag, &counter};
    counter.domain = domain;
    counter.name = name;
    counter.value.is_real = type >= ITT_TYPE_FLOAT;
  }
  return counter;
}

Counter& find_counter(const char* name, const char* domain, int type) {
  return find_counter(intern_domain(domain ? domain : "counters"), intern_name(text_or_empty(name)),
                      type);
}

// The value changes at every call, even one that is not recorded, so that it is right after a
// pause.
template <class Change>
void update(Thread& thread, Counter& counter, uint64_t at, Change change) {
  Number value;
  uint64_t time;
  {
    Lock lock;
    change(counter);
    value = counter.value;
    time = thread.clock.ordered_now();
  }
  send_counter(thread, counter.domain, counter.name, value, time, at);
}

Counter& counter_of(const IttCounter& handle) {
  if (handle.tag == kOurTag) return *static_cast<Counter*>(handle.owner);
  return find_counter(handle.name, handle.domain, handle.type);
}

void add(Thread& thread, Counter& counter, __int128_t delta) {
  update(thread, counter, 0, [&](Counter& changed) {
    changed.value.integer += delta;
    changed.value.real += delta;
  });
}

void add(const IttCounter* handle, __int128_t delta) {
  if (handle) with_thread([&](Thread& thread) { add(thread, counter_of(*handle), delta); });
}

void add(const IttDomain* domain, const IttString* name, __int128_t delta) {
  with_thread([&](Thread& thread) {
    add(thread, find_counter(domain_of(domain), name_of(name), ITT_TYPE_U64), delta);
  });
}

}  // namespace

void send_counter(Thread& thread, const Domain* domain, const Name* name, Number value,
                  uint64_t time, uint64_t at) {
  OutputSet to = thread.outputs_for(domain);
  if (!to) return;
  NativeStack stack(true);
  Event event(Kind::kCounter, domain, name);
  event.time = time;
  event.fields.at = at;
  event.data = stack.bytes();
  if (value.is_real) {
    event.fields.type = ITT_TYPE_DOUBLE;
    std::memcpy(&event.fields.value, &value.real, sizeof value.real);
  } else {
    event.fields.type = value.integer < 0 ? ITT_TYPE_S64 : ITT_TYPE_U64;
    event.fields.value = static_cast<uint64_t>(value.integer);
  }
  thread.send(event, to);
}

namespace entry {

IttCounter* counter_create(const char* name, const char* domain) {
  return counter_create_typed(name, domain, ITT_TYPE_U64);
}

IttCounter* counter_create_typed(const char* name, const char* domain, int type) {
  return create<IttCounter>([&] { return &find_counter(name, domain, type).handle; });
}

IttCounter* counter_create_v3(const IttDomain* domain, const char* name, int type) {
  return counter_create_typed(name, domain ? domain->name : nullptr, type);
}

// Every module that asks for this counter shares it, so it is never destroyed.
void counter_destroy(IttCounter*) {}

void counter_set_value(IttCounter* counter, void* value) {
  counter_set_value_ex(counter, nullptr, 0, value);
}

void counter_set_value_v3(IttCounter* counter, void* value) { counter_set_value(counter, value); }

void counter_set_value_ex(IttCounter* handle, IttClockDomain* clock, uint64_t timestamp,
                          void* value) {
  if (!handle || !value) return;
  with_thread([&](Thread& thread) {
    update(thread, counter_of(*handle), to_nanoseconds(clock, timestamp),
           [&](Counter& counter) { counter.value = Number::read(counter.handle.type, value); });
  });
}

void counter_inc(IttCounter* counter) { add(counter, 1); }
void counter_dec(IttCounter* counter) { add(counter, -1); }
void counter_inc_delta(IttCounter* counter, uint64_t delta) { add(counter, delta); }
void counter_dec_delta(IttCounter* counter, uint64_t delta) { add(counter, -__int128_t{delta}); }
void counter_inc_v3(const IttDomain* domain, IttString* name) { add(domain, name, 1); }
void counter_dec_v3(const IttDomain* domain, IttString* name) { add(domain, name, -1); }

void counter_inc_delta_v3(const IttDomain* domain, IttString* name, uint64_t delta) {
  add(domain, name, delta);
}

void counter_dec_delta_v3(const IttDomain* domain, IttString* name, uint64_t delta) {
  add(domain, name, -__int128_t{delta});
}

IttHistogram* histogram_create(const IttDomain* handle, const char* text, int x_type, int y_type) {
  return create<IttHistogram>([&] {
    const Domain* domain = domain_of(handle);
    const Name* name = intern_name(text_or_empty(text));
    Lock lock;
    auto [at, added] = immortal<Histograms>().try_emplace({domain, name, x_type, y_type});
    if (added) at->second = {&domain->handle, name->text.data(), {}, x_type, y_type, 0, {}, {}};
    return &at->second;
  });
}

void histogram_submit(IttHistogram* histogram, size_t count, void* x, void* y) {
  if (!histogram || !y) return;
  with_thread([&](Thread& thread) {
    size_t x_size = x ? number_size(histogram->x_type) : 0;
    size_t y_size = number_size(histogram->y_type);
    if (!y_size || (x && !x_size)) return warn("a histogram of an unknown type was left out");
    if (count > packed::kMaxData / (x_size + y_size))
      return warn("a histogram larger than 16 MiB was left out");
    std::string data;
    if (x) data.append(static_cast<const char*>(x), count * x_size);
    data.append(static_cast<const char*>(y), count * y_size);
    Event event(Kind::kHistogram, domain_of(histogram->domain),
                intern_name(text_or_empty(histogram->name)));
    event.fields.value = x ? histogram->x_type : 0;
    event.fields.type = histogram->y_type;
    event.fields.count = count;
    event.data = data;
    thread.send_now(event);
  });
}

}  // namespace entry
}  // namespace collector
