// The exports of collector_steps.h, but for those that change the thread's stack, which are in
// itt/tasks.cpp.

#include <algorithm>
#include <utility>

#include "collector_steps.h"
#include "core/registry.h"
#include "entries/call.h"

using namespace collector;

namespace {

// Linux gives out no thread id with this bit.
constexpr uint32_t kGuestTid = 1 << 29;

// A thread's records must be in the order of time, so past events need a stream of their own. This
// object stands in for the calling thread while it writes that stream.
class Guest {
 public:
  explicit Guest(uint32_t host)
      : host_(host), caller_(std::exchange(this_thread.thread, &thread_)) {
    thread_.tid = host | kGuestTid;
    thread_.is_guest = true;
  }
  ~Guest() { this_thread.thread = caller_; }

  void replay(const ReplayedCall& call) {
    thread_.catch_up();
    if (call.kind == REPLAYED_BEGIN) return begin(call);
    if (thread_.stack.empty()) return;
    const Task& task = thread_.stack.back();
    const bool is_end = call.kind == REPLAYED_END;
    Event event = is_end ? Event(Kind::kTaskEnd, task.domain, task.name) : argument(task, call);
    event.time = thread_.clock.after(call.time);
    event.fields.began = task.began;
    event.task = &task;
    send(event, thread_.outputs_with_begin(task));
    if (is_end) thread_.stack.pop_back();
  }

 private:
  void begin(const ReplayedCall& call) {
    Task task;
    task.domain = domain_of(call.domain);
    task.name = name_of(call.name);
    task.began = thread_.clock.after(call.time);
    task.epoch = thread_.known_epoch;
    if (call.number) task.id = {PYITTBIND_GENERATED_ID, static_cast<uint64_t>(call.number)};
    Event event = begin_event(task);
    task.seen = send(event, thread_.outputs_for(task.domain));
    thread_.stack.push_back(task);
  }

  static Event argument(const Task& task, const ReplayedCall& call) {
    Event event(Kind::kMetadata, task.domain, name_of(call.name));
    event.fields.flags = packed::kOnTask;
    event.fields.value = ITT_SCOPE_TASK;
    event.fields.type = call.text ? uint64_t{packed::kText} : uint64_t{ITT_TYPE_S64};
    event.data = {reinterpret_cast<const char*>(&call.number), sizeof call.number};
    if (call.text) set_data_or_warn(event, call.text);
    return event;
  }

  OutputSet send(Event& event, OutputSet to) {
    event.is_late = true;
    event.fields.flags |= packed::kGuest;
    event.fields.within_tid = host_;
    return thread_.send(event, to);
  }

  Thread thread_;
  const uint32_t host_;
  Thread* const caller_;
};

}  // namespace

void pyittbind_collector_replay(uint32_t tid, const ReplayedCall* calls, size_t count) {
  with_thread([&](Thread&) {
    Guest guest(tid);
    std::for_each(calls, calls + count, [&](const ReplayedCall& call) { guest.replay(call); });
  });
}

const IttString* pyittbind_collector_innermost(const IttDomain* domain, const char* prefix) {
  const IttString* found = nullptr;
  with_thread([&](Thread& thread) {
    if (thread.stack.empty() || thread.stack.back().domain != domain_of(domain)) return;
    const Name* name = thread.stack.back().name;
    if (name && !name->is_passing() && name->text.rfind(prefix, 0) == 0) found = &name->handle;
  });
  return found;
}

uint32_t pyittbind_collector_tie(const IttDomain* handle, int is_tied) {
  uint32_t place = 0;
  with_thread([&](Thread& thread) {
    const Domain* domain = domain_of(handle);
    thread.tied = is_tied ? domain : nullptr;
    auto task = std::find_if(thread.stack.begin(), thread.stack.end(),
                             [&](const Task& open) { return open.domain == domain; });
    if (task != thread.stack.end()) place = task - thread.stack.begin() + 1;
  });
  return place;
}
