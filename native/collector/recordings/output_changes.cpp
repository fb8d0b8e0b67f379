#include "recordings/output_changes.h"

#include <algorithm>

#include "base/clock.h"
#include "base/lock.h"
#include "core/registry.h"
#include "core/switches.h"
#include "core/warnings.h"

namespace collector {
namespace {

void publish() {
  OutputSet active = 0, without_nvtx = 0;
  for (const Output& output : all_outputs()) {
    active |= output.bit;
    if (!output.takes_nvtx) without_nvtx |= output.bit;
  }
  outputs_without_nvtx = without_nvtx;
  for (Domain* domain : all_domains()) domain->outputs = outputs_that_take(domain->text);
  active_outputs = active;
  advance_epoch();
}

}  // namespace

bool add_output(uint64_t owner, std::shared_ptr<Sink> sink,
                std::shared_ptr<const DomainFilter> filter, bool takes_nvtx) {
  OutputSet taken = active_outputs;
  OutputSet lowest_free = ~taken & (taken + 1);
  if (!lowest_free) return false;
  listening_since = read_clock();
  all_outputs().push_back(
      {std::move(sink), std::move(filter), owner, lowest_free, ++epoch, takes_nvtx});
  forget_warnings();
  publish();
  return true;
}

void close_outputs(uint64_t owner) {
  std::vector<Output>& list = all_outputs();
  auto is_owned = [&](const Output& output) { return output.owner == owner; };
  for (const Output& output : list)
    if (is_owned(output)) output.sink->end(Ending::kStopped);
  list.erase(std::remove_if(list.begin(), list.end(), is_owned), list.end());
  publish();
}

void abandon_outputs() {
  struct Abandoned : std::vector<Output> {};
  for (Output& output : all_outputs()) {
    output.sink->end(Ending::kForked);
    immortal<Abandoned>().push_back(std::move(output));
  }
  all_outputs().clear();
  publish();
}

}  // namespace collector
