// Metadata in all its forms.

#include <cstdarg>
#include <cstdio>
#include <utility>

#include "collector_probes.h"
#include "core/fast_path.h"
#include "core/spans.h"
#include "entries/control_keys.h"
#include "entries/itt/entries.h"
#include "entries/itt/subject.h"

namespace collector {
namespace {

struct Value {
  uint64_t type;
  std::string_view bytes;
};

std::optional<Value> numbers(int type, size_t count, const void* data) {
  if ((!data && count) || type < ITT_TYPE_UNKNOWN || type > ITT_TYPE_DOUBLE) return {};
  size_t size = std::min(count, packed::kMaxData + 1) * std::max<size_t>(number_size(type), 1);
  return Value{static_cast<uint64_t>(type), {static_cast<const char*>(data), size}};
}

Value text(const char* data, size_t length) {
  if (!data) return {packed::kText, {}};
  // Stop at the first NUL, because callers often count it or give the size of their whole buffer.
  return {packed::kText, {data, strnlen(data, length ? length : packed::kMaxData + 1)}};
}

void send(Thread& thread, const Subject& subject, const Domain* domain, int scope,
          const IttString* key, const Value& value) {
  NameKeeper keeper;
  Event event(Kind::kMetadata, domain, name_of(key, keeper));
  event.fields.type = value.type;
  event.fields.value = scope == ITT_SCOPE_TASK && !subject ? ITT_SCOPE_THREAD : scope;
  set_data_or_warn(event, value.bytes);
  subject.send(thread, event);
}

void add(Thread& thread, const Domain* domain, Id id, int scope, const IttString* key,
         const Value& value) {
  if (scope <= ITT_SCOPE_UNKNOWN || scope > ITT_SCOPE_MARKER) scope = ITT_SCOPE_TASK;
  send(thread, scope == ITT_SCOPE_TASK ? Subject(thread, domain, id) : Subject(), domain, scope,
       key, value);
}

// Writes a short record for the task or span that Subject would find. Returns false, having
// recorded nothing, if the general path must do the job.
[[gnu::always_inline]] inline bool add_on_fast_path(const IttDomain* domain, Id id,
                                                    const IttString* key, const Value& value) {
  Thread* thread = thread_on_fast_path();
  Argument argument{owner_of<Domain>(domain), owner_of<Name>(key), value.type, value.bytes};
  if (!thread || !argument.domain || !argument.key) return false;
  Cursor* cursor = thread->short_cursor(argument.domain->outputs.load(std::memory_order_relaxed));
  if (!cursor) return false;
  const Task* task = find_task(*thread, argument.domain, id);
  if (!task && id) {
    Moment moment = moment_in_span(*thread, argument.domain, id);
    return moment.began && put_short_argument(cursor, argument, moment, true);
  }
  if (!task && !thread->stack.empty()) task = &thread->stack.back();
  return task && thread->is_on_fast_path(*task) &&
         put_short_argument(cursor, argument, {task->began, thread->clock.now()}, false);
}

[[gnu::always_inline]] inline bool add_number_on_fast_path(const IttDomain* domain, Id id,
                                                           const IttString* key, int type,
                                                           size_t count, const void* data) {
  if (count != 1 || !data) return false;
  Value value{static_cast<uint64_t>(type), {static_cast<const char*>(data), number_size(type)}};
  // The common size gets a copy of the code in which it is a constant.
  if (value.bytes.size() == 8) return add_on_fast_path(domain, id, key, value);
  return !value.bytes.empty() && add_on_fast_path(domain, id, key, value);
}

[[gnu::noinline]] void add_text(const IttDomain* domain, Id id, const IttString* key, Value value) {
  with_thread([&](Thread& thread) {
    if (!key && id) return name_frame(id, value.bytes);
    if (!id && key && control(text_or_empty(key->text), value.bytes)) return;
    add(thread, domain_of(domain), id, ITT_SCOPE_TASK, key, value);
  });
}

[[gnu::noinline]] void add_numbers(const IttDomain* domain, Id id, int scope, const IttString* key,
                                   int type, size_t count, const void* data) {
  with_thread([&](Thread& thread) {
    if (auto value = numbers(type, count, data))
      return add(thread, domain_of(domain), id, scope, key, *value);
    warn("metadata with no data or of an unknown type was left out");
  });
}

// SEA's ITT_COUNTER sends one double with a null id. Other clients mean the current task by that
// id, so the value also goes to the domain's open task, if there is one.
[[gnu::noinline]] void add_sample(const IttDomain* handle, const IttString* key, void* data) {
  set_real_counter(handle, key, data);
  if (const Thread* thread = thread_on_fast_path(); thread && owner_of<Domain>(handle)) {
    if (!find_task(*thread, owner_of<Domain>(handle), {})) return;
    if (add_number_on_fast_path(handle, {}, key, ITT_TYPE_DOUBLE, 1, data)) return;
  }
  with_thread([&](Thread& thread) {
    const Domain* domain = domain_of(handle);
    if (Subject subject(thread, domain, {}, Subject::kOwnDomain); subject)
      send(thread, subject, domain, ITT_SCOPE_TASK, key, *numbers(ITT_TYPE_DOUBLE, 1, data));
  });
}

// SEA's clients pass a pointer itself as the value, by giving it no type and no size.
[[gnu::noinline]] void add_pointer(const IttDomain* domain, Id id, const IttString* key,
                                   const void* pointer) {
  uint64_t address = reinterpret_cast<uintptr_t>(pointer);
  add_numbers(domain, id, ITT_SCOPE_TASK, key, ITT_TYPE_U64, 1, &address);
}

// %n would write to the caller's memory, and %N$ could read past its arguments.
bool is_safe_format(std::string_view format) {
  for (size_t at = format.find('%'); at != format.npos; at = format.find('%', at + 1)) {
    at = format.find_first_not_of("0123456789#-+ '.*hlLqjzt", at + 1);
    if (at == format.npos || format[at] == 'n' || format[at] == '$') return false;
  }
  return true;
}

std::string formatted(const Name* format, va_list arguments) {
  std::string result(256, '\0');
  va_list again;
  va_copy(again, arguments);
  int length = vsnprintf(result.data(), result.size(), format->text.data(), again);
  va_end(again);
  if (length < 0) return std::string(format->text);
  bool fitted = static_cast<size_t>(length) < result.size();
  result.resize(std::min<size_t>(length, packed::kMaxData + 1));
  if (!fitted) vsnprintf(result.data(), result.size() + 1, format->text.data(), arguments);
  return result;
}

void add_formatted(const IttDomain* handle, Id id, const IttString* format_handle,
                   va_list arguments) {
  with_thread([&](Thread& thread) {
    const Domain* domain = domain_of(handle);
    const Name* format = name_of(format_handle);
    if (!domain->outputs) return;
    // The static part drops the variadic arguments of the call that triggers a handshake, and of
    // calls on other threads that waited for it. Such a call cannot have an open task in its own
    // domain, so the arguments are read only if there is one.
    Subject subject(thread, domain, id, Subject::kOwnDomain);
    bool readable = subject && !thread.after_handshake && is_safe_format(format->text);
    std::string message = readable ? formatted(format, arguments) : std::string(format->text);
    Event event(Kind::kMetadata, domain, format);
    event.fields.type = packed::kFormatted;
    event.fields.value = subject ? ITT_SCOPE_TASK : ITT_SCOPE_THREAD;
    set_data_or_warn(event, message);
    subject.send(thread, event);
  });
}

}  // namespace

namespace entry {

void metadata_add(const IttDomain* domain, IttId id, IttString* key, int type, size_t count,
                  void* data) {
  if (type == ITT_TYPE_DOUBLE && !Id(id) && count == 1 && data)
    return add_sample(domain, key, data);
  if (add_number_on_fast_path(domain, id, key, type, count, data)) return;
  if (type == ITT_TYPE_UNKNOWN && !count && data) return add_pointer(domain, id, key, data);
  add_numbers(domain, id, ITT_SCOPE_TASK, key, type, count, data);
}

void metadata_add_with_scope(const IttDomain* domain, int scope, IttString* key, int type,
                             size_t count, void* data) {
  if (scope == ITT_SCOPE_TASK && add_number_on_fast_path(domain, {}, key, type, count, data))
    return;
  add_numbers(domain, {}, scope, key, type, count, data);
}

void metadata_str_add(const IttDomain* domain, IttId id, IttString* key, const char* data,
                      size_t length) {
  Value value = text(data, length);
  const Name* name = owner_of<Name>(key);
  if (!name || may_be_control_key(name->text) || !add_on_fast_path(domain, id, key, value))
    add_text(domain, id, key, value);
}

void metadata_str_add_with_scope(const IttDomain* domain, int scope, IttString* key,
                                 const char* data, size_t length) {
  Value value = text(data, length);
  if (scope == ITT_SCOPE_TASK && add_on_fast_path(domain, {}, key, value)) return;
  with_thread([&](Thread& thread) { add(thread, domain_of(domain), {}, scope, key, value); });
}

void formatted_metadata_add(const IttDomain* domain, IttString* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_formatted(domain, {}, format, arguments);
  va_end(arguments);
}

void formatted_metadata_add_overlapped(const IttDomain* domain, IttId id, IttString* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_formatted(domain, id, format, arguments);
  va_end(arguments);
}

}  // namespace entry
}  // namespace collector

void pyittbind_collector_describe(const IttDomain* domain, IttString* key, const char* words,
                                  uint64_t number) {
  using namespace collector;
  const Value value = words ? text(words, 0) : *numbers(ITT_TYPE_U64, 1, &number);
  if (add_on_fast_path(domain, {}, key, value)) return;
  with_thread([&](Thread& thread) {
    // The task is on the thread's own stack, even if the thread has chosen a track.
    const Track* track = std::exchange(thread.track, nullptr);
    const Subject subject(thread, domain_of(domain), {}, Subject::kOwnDomain);
    thread.track = track;
    if (subject) send(thread, subject, domain_of(domain), ITT_SCOPE_TASK, key, value);
  });
}
