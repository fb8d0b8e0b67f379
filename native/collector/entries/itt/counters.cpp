// Counters and histograms.

#include <array>
#include <map>
#include <mutex>

#include "base/intern_table.h"
#include "base/spin_lock.h"
#include "core/code_addresses.h"
#include "core/fast_path.h"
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

// The indexes of a counter's domain and name, and its type.
using CounterKey = std::array<uint32_t, 3>;

std::string_view bytes_of(const CounterKey& key) {
  return {reinterpret_cast<const char*>(key.data()), sizeof key};
}

struct Counter {
  IttCounter handle{};
  const Domain* domain;
  const Name* name;
  CounterKey key;
  // The table of counters finds it by this.
  std::string_view text = bytes_of(key);

  // What changes has a cache line to itself, so that threads with different counters share none.
  alignas(128) SpinLock lock{};
  // The time of the latest sample.
  uint64_t latest = 0;
  Number value{};
};

InternTable<Counter> counters;

using Histograms = std::map<std::tuple<const Domain*, const Name*, int, int>, IttHistogram>;

int number_type(int type) { return type > 0 && number_size(type) ? type : ITT_TYPE_U64; }

Counter& find_counter(const Domain* domain, const Name* name, int given_type) {
  int type = number_type(given_type);
  CounterKey key{domain->index, static_cast<uint32_t>(name->index), static_cast<uint32_t>(type)};
  if (Counter* counter = counters.find(bytes_of(key))) return *counter;
  Lock lock;
  if (Counter* counter = counters.find(bytes_of(key))) return *counter;
  auto* counter = new Counter{{}, domain, name, key};
  counter->handle = {name->text.data(), {}, domain->text.data(), {}, type, 0, kOurTag, counter};
  counter->value.is_real = type >= ITT_TYPE_FLOAT;
  counters.insert(counter);
  return *counter;
}

Counter& find_counter(const char* name, const char* domain, int type) {
  return find_counter(intern_domain(domain ? domain : "counters"), intern_name(text_or_empty(name)),
                      type);
}

// Returns null if the counter cannot be made, or if the collector itself has caused this call.
template <class Find>
[[gnu::noinline]] Counter* look_up(Find find) {
  Counter* counter = nullptr;
  with_thread([&](Thread&) { counter = &find(); });
  return counter;
}

Counter* counter_of(const IttCounter* handle) {
  if (!handle) return nullptr;
  if (handle->tag == kOurTag) return static_cast<Counter*>(handle->owner);
  return look_up(
      [=]() -> Counter& { return find_counter(handle->name, handle->domain, handle->type); });
}

Counter* counter_of(const IttDomain* domain, const IttString* name, int type = ITT_TYPE_U64) {
  return look_up(
      [=]() -> Counter& { return find_counter(domain_of(domain), name_of(name), type); });
}

// Changes the value, and returns it together with its time.
template <class Change>
std::pair<Sample, uint64_t> take_sample(Thread& thread, Counter& counter, Change change) {
  std::lock_guard guard(counter.lock);
  uint64_t time = thread.clock.ordered_now(counter.latest);
  change(counter.value);
  return {Sample(counter.value), time};
}

[[gnu::noinline]] void send_sample(const Counter& counter, Sample sample, uint64_t time) {
  with_thread(
      [&](Thread& thread) { send_counter(thread, counter.domain, counter.name, sample, time); });
}

// The value changes at every call, even one that is not recorded, so that it is right after a
// pause.
template <class Change>
[[gnu::noinline]] void update_on_general_path(Counter& counter, Change change,
                                              const IttClockDomain* clock = nullptr,
                                              uint64_t timestamp = 0) {
  with_thread([&](Thread& thread) {
    auto [sample, time] = take_sample(thread, counter, change);
    send_counter(thread, counter.domain, counter.name, sample, time,
                 to_nanoseconds(clock, timestamp), thread.track);
  });
}

template <class Change>
[[gnu::flatten]] void update(Counter& counter, Change change) {
  Thread* thread = thread_on_fast_path();
  if (!thread) return update_on_general_path(counter, change);
  auto [sample, time] = take_sample(*thread, counter, change);
  Cursor* cursor = thread->short_cursor(counter.domain->outputs.load(std::memory_order_relaxed));
  if (!put_short_sample(cursor, time, counter.domain, counter.name, sample))
    send_sample(counter, sample, time);
}

void add(Counter* counter, __int128_t delta) {
  if (!counter) return;
  update(*counter, [delta](Number& value) {
    if (value.is_real)
      value.real += delta;
    else
      value.integer += delta;
  });
}

}  // namespace

void send_counter(Thread& thread, const Domain* domain, const Name* name, Sample sample,
                  uint64_t time, uint64_t at, const Track* track) {
  OutputSet to = thread.outputs_for(domain);
  if (!to) return;
  NativeStack stack(true);
  Event event(Kind::kCounter, domain, name);
  event.time = time;
  event.fields.at = at;
  event.set_track(track);
  event.data = stack.bytes();
  event.fields.type = sample.type;
  event.fields.value = sample.bits;
  thread.send(event, to);
}

void set_real_counter(const IttDomain* domain, const IttString* name, void* value) {
  if (Counter* counter = counter_of(domain, name, ITT_TYPE_DOUBLE))
    entry::counter_set_value(&counter->handle, value);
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
  Counter* counter = value ? counter_of(handle) : nullptr;
  if (!counter) return;
  auto set = [counter, value](Number& held) { held = Number::read(counter->handle.type, value); };
  if (clock || to_nanoseconds(nullptr, timestamp))
    return update_on_general_path(*counter, set, clock, timestamp);
  update(*counter, set);
}

void counter_inc(IttCounter* counter) { add(counter_of(counter), 1); }
void counter_dec(IttCounter* counter) { add(counter_of(counter), -1); }
void counter_inc_delta(IttCounter* counter, uint64_t delta) { add(counter_of(counter), delta); }

void counter_dec_delta(IttCounter* counter, uint64_t delta) {
  add(counter_of(counter), -__int128_t{delta});
}

void counter_inc_v3(const IttDomain* domain, IttString* name) { add(counter_of(domain, name), 1); }
void counter_dec_v3(const IttDomain* domain, IttString* name) { add(counter_of(domain, name), -1); }

void counter_inc_delta_v3(const IttDomain* domain, IttString* name, uint64_t delta) {
  add(counter_of(domain, name), delta);
}

void counter_dec_delta_v3(const IttDomain* domain, IttString* name, uint64_t delta) {
  add(counter_of(domain, name), -__int128_t{delta});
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
