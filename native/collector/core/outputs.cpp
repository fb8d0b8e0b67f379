#include "core/outputs.h"

#include "base/lock.h"

namespace collector {
namespace {

struct Outputs {
  std::vector<Output> list;
  std::shared_ptr<const DomainFilter> process_filter;
};

Outputs& outputs() { return immortal<Outputs>(); }

}  // namespace

std::vector<Output>& all_outputs() { return outputs().list; }

OutputSet outputs_that_take(std::string_view domain) {
  OutputSet accepting = 0;
  if (is_switched_off(domain)) return accepting;
  for (const Output& output : outputs().list)
    if (output.filter->accepts(domain)) accepting |= output.bit;
  return accepting;
}

void set_process_filter(std::shared_ptr<const DomainFilter> filter) {
  outputs().process_filter = std::move(filter);
}

bool is_switched_off(std::string_view domain) {
  return outputs().process_filter && !outputs().process_filter->accepts(domain);
}

}  // namespace collector
