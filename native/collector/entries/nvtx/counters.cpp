// Counters. One that has a schema is a group, in which each number is a counter of its own.

#include <algorithm>
#include <map>

#include "core/number.h"
#include "entries/nvtx/entries.h"
#include "entries/nvtx/handles.h"
#include "entries/nvtx/payloads.h"
#include "entries/nvtx/registrations.h"
#include "entries/nvtx/schemas.h"
#include "entries/nvtx/translation.h"

namespace collector::from_nvtx {
namespace {

struct Counter {
  const Domain* domain;
  std::string name;
  uint64_t type;
  Meaning meaning;
  // For the members whose samples are changes: their sums, by name. The Lock guards this.
  std::map<std::string, uint64_t> totals{};
};

Registrations<Counter> counters;

// One sample of each of a counter's members, whose keys are then their whole names.
struct Samples {
  std::vector<Value> numbers;
  // This is 0 for now.
  uint64_t time = 0;
};

uint64_t register_counter(nvtx::Handle handle, const nvtx::CounterAttributes* given) {
  uint64_t id = 0;
  guarded([&] {
    if (!given || given->size < sizeof *given)
      return warn("an NVTX counter was left out, because its attributes were NULL or too short");
    const Domain* domain = domain_or_default(handle);
    Counter counter{domain, to_utf8(given->name), given->type, Meaning(given->semantics)};
    id = counters.add(domain, given->id, std::move(counter), "counters");
  });
  return id;
}

Counter* find_counter(nvtx::Handle domain, uint64_t id) {
  Counter* counter = counters.find(domain_or_default(domain), id);
  // The id 0 is what the client got for a counter that was refused, and that had its warning.
  if (!counter && id) warn("samples of an NVTX counter that is not registered were left out");
  return counter;
}

uint64_t on_our_clock(uint64_t time, uint64_t clock) {
  if (clock <= nvtx::kToolClock || clock == nvtx::kMonotonicClock || clock == nvtx::kSteadyClock)
    return time;
  if (clock == nvtx::kRealTimeClock || clock == nvtx::kSystemClock)
    return time + read_clock() - read_clock(CLOCK_REALTIME);
  warn("NVTX counter samples on an unknown clock are shown at the time of their calls");
  return 0;
}

void add_to_total(Counter& counter, Value& change) {
  Lock lock;
  const bool is_real = change.type == ITT_TYPE_DOUBLE;
  uint64_t& total = counter.totals[change.key + (is_real ? " real" : " whole")];
  const double real = is_real ? load<double>(&total) + load<double>(change.bytes.data()) : 0;
  total = is_real ? load<uint64_t>(&real) : total + load<uint64_t>(change.bytes.data());
  std::memcpy(change.bytes.data(), &total, sizeof total);
}

void read_samples(Samples& samples, Counter& counter, const nvtx::Record& record) {
  Description fields;
  read_payloads(fields, counter.domain, &record, 1, "");
  for (const Value& field : fields.values) {
    if (!packed::number_size(field.type)) continue;
    const Meaning own = field.field ? field.field->meaning : Meaning();
    if (field.field && field.field->flags & nvtx::Entry::kIsTime && field.bytes.size() == 8) {
      const uint64_t clock = own.clock ? own.clock : counter.meaning.clock;
      samples.time = on_our_clock(load<uint64_t>(field.bytes.data()), clock);
      continue;
    }
    // Each element becomes a counter for good, so their number needs a limit.
    constexpr size_t kLongestArray = 256;
    const size_t count = field.bytes.size() / 8;
    if (count > kLongestArray) warn("an NVTX counter's array was cut to 256 numbers");
    for (size_t at = 0; at < std::min(count, kLongestArray); ++at) {
      Value number{counter.name, field.type, field.bytes.substr(8 * at, 8)};
      if (!field.key.empty()) number.key += "." + field.key;
      if (count > 1) number.key += "." + std::to_string(at);
      if (own.is_change || counter.meaning.is_change) add_to_total(counter, number);
      samples.numbers.push_back(std::move(number));
    }
  }
}

// `read` is given the counter and the Samples to fill.
template <class Read>
void send_samples(nvtx::Handle domain, uint64_t id, Read read) {
  Counter* counter = nullptr;
  Samples samples;
  auto find_and_read = [&](Thread&) {
    if ((counter = find_counter(domain, id))) read(*counter, samples);
    return counter != nullptr;
  };
  translate(find_and_read, [&](const IttTable& itt) {
    for (Value& number : samples.numbers) {
      IttCounter* handle =
          itt.counter_create_v3(&counter->domain->handle, number.key.c_str(), number.type);
      itt.counter_set_value_ex(handle, nullptr, samples.time, number.bytes.data());
    }
  });
}

template <class Number, nvtx::Type type>
void sample_number(nvtx::Handle domain, uint64_t id, Number number) {
  send_samples(domain, id, [&](Counter& counter, Samples& samples) {
    read_samples(samples, counter, {type, sizeof number, &number});
  });
}

void sample_bytes(nvtx::Handle domain, uint64_t id, const void* data, size_t size) {
  send_samples(domain, id, [&](Counter& counter, Samples& samples) {
    read_samples(samples, counter, {counter.type, size, data});
  });
}

// Returns 0 if it varies or is unknown.
size_t sample_size(const Counter& counter) {
  const std::optional<Element> type = find_type(counter.domain, counter.type);
  return type ? type->size : 0;
}

// A value that is unchanged or unavailable needs no sample, since ours hold until the next.
void sample_nothing(nvtx::Handle domain, uint64_t id, uint8_t reason) {
  if (reason != nvtx::kSampleIsZero) return;
  send_samples(domain, id, [&](Counter& counter, Samples& samples) {
    const uint64_t type = sample_size(counter) ? counter.type : nvtx::kS64;
    const std::string zeros(find_type(counter.domain, type)->size, '\0');
    read_samples(samples, counter, {type, zeros.size(), zeros.data()});
  });
}

// Returns the time that the batch gives for one of its samples, if it gives any.
std::optional<uint64_t> time_in(const nvtx::CounterBatch& batch, size_t index, size_t count) {
  const size_t given = batch.times ? batch.times_size / sizeof *batch.times : 0;
  const uint64_t style = batch.flags & (batch.kFromFirst | batch.kFromLast);
  if (given <= (style ? 1 : index)) return {};
  if (!style) return batch.times[index];
  const uint64_t steps = style == batch.kFromFirst ? index : index + 1 - count;
  return batch.times[0] + steps * batch.times[1];
}

void sample_batch(nvtx::Handle domain, const nvtx::CounterBatch* batch) {
  size_t size = 0;
  guarded([&] {
    const Counter* counter = batch ? find_counter(domain, batch->id) : nullptr;
    if (counter && batch->samples) size = sample_size(*counter);
    if (!size && (counter || !batch))
      warn("a batch of NVTX counter samples was left out, because it had no data of a fixed size");
  });
  const size_t count = size ? batch->size / size : 0;
  for (size_t index = 0; index < count; ++index) {
    send_samples(domain, batch->id, [&](Counter& counter, Samples& samples) {
      const char* sample = static_cast<const char*>(batch->samples) + index * size;
      read_samples(samples, counter, {counter.type, size, sample});
      if (auto time = time_in(*batch, index, count))
        samples.time = on_our_clock(*time, counter.meaning.clock);
    });
  }
}

int64_t get_time() { return read_clock(); }

}  // namespace

void offer_counters(const Client& client) {
  client.offer(nvtx::kRegisterCounter, register_counter);
  client.offer(nvtx::kSampleInteger, sample_number<int64_t, nvtx::kS64>);
  client.offer(nvtx::kSampleReal, sample_number<double, nvtx::kDouble>);
  client.offer(nvtx::kSampleBytes, sample_bytes);
  client.offer(nvtx::kSampleNothing, sample_nothing);
  client.offer(nvtx::kSampleBatch, sample_batch);
  client.offer(nvtx::kGetTime, get_time);
}

}  // namespace collector::from_nvtx
