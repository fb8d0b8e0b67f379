// Ranges and marks. A range that is pushed becomes a nested task, and one that is started becomes
// an overlapped task.

#include <algorithm>

#include "collector_tasks.h"
#include "core/fast_path.h"
#include "entries/nvtx/changing_parts.h"
#include "entries/nvtx/entries.h"
#include "entries/nvtx/handles.h"
#include "entries/nvtx/payloads.h"
#include "entries/nvtx/translation.h"

namespace collector::from_nvtx {
namespace {

// The forms in which a call can describe its event.

struct Records {
  const nvtx::Record* first;
  size_t count;
};

template <class Char>
void describe(Description& event, const Domain*, const Char* text) {
  event.name = to_utf8(text);
}

void describe(Description& event, const Domain* domain, Records records) {
  read_payloads(event, domain, records.first, records.count);
}

void describe(Description& event, const Domain* domain, const nvtx::Attributes* given) {
  // By PayloadType, for those that are numbers.
  constexpr int kTypes[] = {
      0, ITT_TYPE_U64, ITT_TYPE_S64, ITT_TYPE_DOUBLE, ITT_TYPE_U32, ITT_TYPE_S32, ITT_TYPE_FLOAT};
  if (!given || !given->version || given->size < sizeof *given)
    return warn(
        "an NVTX event's attributes were NULL or had no valid version and size, so it has no name");
  event.name = text_of(given->message_type, given->message);
  if (given->category) event.values.push_back(category_value(domain, given->category));
  if (given->payload_type == nvtx::kRecordPayload) {
    const auto* records = reinterpret_cast<const nvtx::Record*>(given->payload);
    read_payloads(event, domain, records, given->record_count);
  } else if (given->payload_type > nvtx::kLastNumberPayload) {
    warn("an NVTX payload of an unknown type was left out");
  } else if (const int type = kTypes[given->payload_type]) {
    event.values.push_back(Value::of("payload", type, given->payload));
    event.values.back().bytes.resize(packed::number_size(type));
  }
}

// These return the event's name if it has nothing else, and the name is a lasting one.

[[gnu::always_inline]] inline const Name* only_name(const char* text) { return plain_name(text); }

[[gnu::always_inline]] inline const Name* only_name(const nvtx::Attributes* given) {
  if (!given || !given->version || given->size < sizeof *given) return nullptr;
  if (given->category || given->payload_type) return nullptr;
  if (given->message_type == nvtx::kTextMessage) return plain_name(given->message.text());
  if (given->message_type != nvtx::kRegisteredMessage) return nullptr;
  return plain_strings.find(given->message.value);
}

const Name* only_name(const wchar_t*) { return nullptr; }
const Name* only_name(Records) { return nullptr; }

// An event in the form that ITT's calls take.
class Translated {
 public:
  template <class Form>
  void read(const Thread& thread, const Domain* in, Form form) {
    domain = &in->handle;
    const Name* plain = only_name(form);
    // A range that nobody takes must still be begun, so that its end does not close another.
    if (!plain && (thread.outputs_for(in) || is_end_)) describe(event_, in, form);
    take_out_changing_parts(event_);
    names_.reserve(event_.values.size() + 1);
    plain ? names_.push_back(plain->handle) : add_name(event_.name);
    for (const Value& value : event_.values) add_name(value.key);
  }

  // An end's values go to the outputs that took the begin, even during a pause.
  void read_end(const Thread& thread, const Domain* in, Records records) {
    is_end_ = true;
    read(thread, in, records);
  }

  IttString* name() { return &names_.front(); }

  void send_values(const IttTable& itt, int scope) {
    for_each_value([&](IttString* key, Value& value, size_t count, char* data) {
      if (value.type == packed::kText)
        return itt.metadata_str_add_with_scope(domain, scope, key, data, count);
      itt.metadata_add_with_scope(domain, scope, key, value.type, count, data);
    });
  }

  void send_values(const IttTable& itt, IttId id) {
    for_each_value([&](IttString* key, Value& value, size_t count, char* data) {
      if (value.type == packed::kText) return itt.metadata_str_add(domain, id, key, data, count);
      itt.metadata_add(domain, id, key, value.type, count, data);
    });
  }

  const IttDomain* domain = nullptr;

 private:
  void add_name(const std::string& text) {
    const Name* kept = name_to_keep(text);
    names_.push_back(kept ? kept->handle
                          : IttString{text.c_str(), nullptr, PYITTBIND_PASSING_NAME, {}, {}});
  }

  template <class Send>
  void for_each_value(Send send) {
    IttString* key = names_.data();
    for (Value& value : event_.values) {
      size_t count = value.bytes.size() / std::max<size_t>(packed::number_size(value.type), 1);
      // For empty bytes, ITT would record the pointer itself.
      send(++key, value, count, count ? value.bytes.data() : nullptr);
    }
  }

  Description event_;
  // The event's name, and then each value's key.
  std::vector<IttString> names_;
  bool is_end_ = false;
};

template <class Form, class Send>
void translate_event(nvtx::Handle domain, Form form, Send send) {
  Translated event;
  auto read = [&](Thread& thread) {
    return event.read(thread, domain_or_default(domain), form), true;
  };
  translate(read, [&](const IttTable& itt) { send(itt, event); });
}

template <class Form>
[[gnu::noinline]] void push_on_general_path(nvtx::Handle domain, Form form) {
  translate_event(domain, form, [](const IttTable& itt, Translated& range) {
    if (pyittbind_collector_begin_plain(range.domain, range.name()).began)
      range.send_values(itt, ITT_SCOPE_TASK);
  });
}

// The result is the same as with no tool, so the program cannot tell that it is being recorded.
template <class Form>
[[gnu::flatten]] int push(nvtx::Handle domain, Form form) {
  if (outputs_without_nvtx.load(std::memory_order_relaxed) ||
      !begin_on_fast_path(domains.find(domain), only_name(form)))
    push_on_general_path(domain, form);
  return nvtx::kDepthUnknown;
}

[[gnu::noinline]] int pop_with(nvtx::Handle handle, const nvtx::Record* records, size_t count) {
  Translated range;
  auto read = [&](Thread& thread) {
    const Domain* domain = domain_or_default(handle);
    auto is_ours = [&](const Task& open) { return open.domain == domain; };
    // ITT would give the values of a stray pop to a task of another domain.
    const bool has_task = count && !thread.too_deep.count(domain) &&
                          std::any_of(thread.stack.rbegin(), thread.stack.rend(), is_ours);
    range.domain = &domain->handle;
    if (has_task || (count && thread.track)) range.read_end(thread, domain, {records, count});
    return true;
  };
  translate(read, [&](const IttTable& itt) {
    range.send_values(itt, ITT_SCOPE_TASK);
    itt.task_end(range.domain);
  });
  return nvtx::kDepthUnknown;
}

[[gnu::flatten]] int pop(nvtx::Handle domain) {
  return end_on_fast_path(domains.find(domain)) ? nvtx::kDepthUnknown : pop_with(domain, {}, 0);
}

// A started range's id holds its domain's index, because the default domain's call may end it.
constexpr unsigned kRangeNumberBits = 38;
std::atomic<uint64_t> started{0};

// The further bit keeps it apart from the ids that the package makes up.
IttId id_of(uint64_t range) { return {PYITTBIND_GENERATED_ID, uint64_t{1} << 62 | range, 0}; }

template <class Form>
uint64_t start(nvtx::Handle domain, Form form) {
  uint64_t id = 0;
  translate_event(domain, form, [&](const IttTable& itt, Translated& range) {
    id = uint64_t{owner_of<Domain>(range.domain)->index} << kRangeNumberBits |
         started.fetch_add(1, std::memory_order_relaxed) % (uint64_t{1} << kRangeNumberBits);
    itt.task_begin_overlapped(range.domain, id_of(id), {}, range.name());
    range.send_values(itt, id_of(id));
  });
  return id;
}

void end_with(nvtx::Handle, uint64_t id, const nvtx::Record* records, size_t count) {
  const Domain* domain = id ? domains.find(id >> kRangeNumberBits) : nullptr;
  if (!domain) return;
  Translated range;
  auto read = [&](Thread& thread) {
    if (count) range.read_end(thread, domain, {records, count});
    return true;
  };
  translate(read, [&](const IttTable& itt) {
    range.send_values(itt, id_of(id));
    itt.task_end_overlapped(&domain->handle, id_of(id));
  });
}

void end(nvtx::Handle domain, uint64_t id) { end_with(domain, id, nullptr, 0); }
void end_in_default(uint64_t id) { end(0, id); }
int pop_in_default() { return pop(0); }

template <class Form>
void mark(nvtx::Handle domain, Form form) {
  translate_event(domain, form, [](const IttTable& itt, Translated& marker) {
    itt.marker(marker.domain, {}, marker.name(), ITT_SCOPE_THREAD);
    marker.send_values(itt, ITT_SCOPE_MARKER);
  });
}

template <class Form, auto call>
[[gnu::flatten]] auto in_default(Form form) {
  return call(0, form);
}

template <auto call>
auto with_records(nvtx::Handle domain, const nvtx::Record* records, size_t count) {
  return call(domain, Records{records, count});
}

template <class Form>
void offer_in_default(const Client& client, nvtx::CoreCall marks, nvtx::CoreCall starts,
                      nvtx::CoreCall pushes) {
  client.offer(marks, in_default<Form, mark<Form>>);
  client.offer(starts, in_default<Form, start<Form>>);
  client.offer(pushes, in_default<Form, push<Form>>);
}

void refuse_past_events() {
  guarded([] { warn("NVTX events that were submitted after their time were left out"); });
}

}  // namespace

void offer_ranges(const Client& client) {
  using Attributes = const nvtx::Attributes*;
  offer_in_default<Attributes>(client, nvtx::kMark, nvtx::kStart, nvtx::kPush);
  offer_in_default<const char*>(client, nvtx::kMarkText, nvtx::kStartText, nvtx::kPushText);
  offer_in_default<const wchar_t*>(client, nvtx::kMarkWide, nvtx::kStartWide, nvtx::kPushWide);
  client.offer(nvtx::kEnd, end_in_default);
  client.offer(nvtx::kPop, pop_in_default);
  client.offer(nvtx::kDomainMark, mark<Attributes>);
  client.offer(nvtx::kDomainStart, start<Attributes>);
  client.offer(nvtx::kDomainPush, push<Attributes>);
  client.offer(nvtx::kDomainEnd, end);
  client.offer(nvtx::kDomainPop, pop);
  client.offer(nvtx::kMarkRecords, with_records<mark<Records>>);
  client.offer(nvtx::kStartRecords, with_records<start<Records>>);
  client.offer(nvtx::kPushRecords, with_records<push<Records>>);
  client.offer(nvtx::kEndRecords, end_with);
  client.offer(nvtx::kPopRecords, pop_with);
  client.offer(nvtx::kSubmitPast, refuse_past_events);
  client.offer(nvtx::kSubmitPastBatch, refuse_past_events);
}

}  // namespace collector::from_nvtx
