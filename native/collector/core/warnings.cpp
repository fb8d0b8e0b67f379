#include "core/warnings.h"

#include <set>

#include "base/lock.h"
#include "base/stderr.h"
#include "core/outputs.h"

namespace collector {
namespace {

struct GivenWarnings : std::set<std::string> {};

}  // namespace

void warn(const std::string& message) {
  Lock lock;
  if (note_in_outputs(message)) say(message);
}

void set_data_or_warn(Event& event, std::string_view bytes) {
  event.data = bytes.substr(0, packed::kMaxData);
  if (event.data.size() == bytes.size()) return;
  event.fields.flags |= packed::kTruncated;
  warn("metadata longer than 16 MiB was cut to that size");
}

bool note_in_outputs(const std::string& message) {
  if (!immortal<GivenWarnings>().insert(message).second) return false;
  for_each_sink([&](Sink& sink) { sink.note(message); });
  return true;
}

void forget_warnings() { immortal<GivenWarnings>().clear(); }

}  // namespace collector
