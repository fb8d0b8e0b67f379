#include "core/outputs.h"

#include <algorithm>
#include <set>

#include "base/lock.h"
#include "core/registry.h"

namespace collector {
namespace {

struct Outputs {
  std::vector<Output> list;
  std::shared_ptr<const DomainFilter> process_filter;
  std::set<std::string> notes;
  std::vector<Output> abandoned;
};

Outputs& outputs() { return immortal<Outputs>(); }

void publish() {
  OutputSet active = 0;
  for (const Output& output : outputs().list) active |= output.bit;
  for (Domain* domain : all_domains()) domain->outputs = outputs_that_take(domain->text);
  active_outputs = active;
  advance_epoch();
}

}  // namespace

const std::vector<Output>& all_outputs() { return outputs().list; }

bool add_output(uint64_t owner, std::shared_ptr<Sink> sink,
                std::shared_ptr<const DomainFilter> filter) {
  OutputSet taken = active_outputs;
  OutputSet lowest_free = ~taken & (taken + 1);
  if (!lowest_free) return false;
  outputs().list.push_back({std::move(sink), std::move(filter), owner, lowest_free, ++epoch});
  outputs().notes.clear();
  publish();
  return true;
}

void close_outputs(uint64_t owner) {
  auto& list = outputs().list;
  auto is_owned = [&](const Output& output) { return output.owner == owner; };
  for (const Output& output : list) {
    if (!is_owned(output)) continue;
    output.sink->finish();
    output.sink->close();
  }
  list.erase(std::remove_if(list.begin(), list.end(), is_owned), list.end());
  publish();
}

void abandon_outputs() {
  for (Output& output : outputs().list) {
    output.sink->abandon();
    outputs().abandoned.push_back(std::move(output));
  }
  outputs().list.clear();
  publish();
}

bool note_in_outputs(const std::string& message) {
  if (!outputs().notes.insert(message).second) return false;
  for_each_sink([&](Sink& sink) { sink.note(message); });
  return true;
}

OutputSet outputs_that_take(std::string_view domain) {
  OutputSet takers = 0;
  if (is_switched_off(domain)) return takers;
  for (const Output& output : outputs().list)
    if (output.filter->accepts(domain)) takers |= output.bit;
  return takers;
}

void set_process_filter(std::shared_ptr<const DomainFilter> filter) {
  outputs().process_filter = std::move(filter);
}

bool is_switched_off(std::string_view domain) {
  return outputs().process_filter && !outputs().process_filter->accepts(domain);
}

}  // namespace collector
