#include "sinks/forward/forward_sink.h"

#include <algorithm>
#include <cstdio>
#include <map>
#include <mutex>

#include "core/registry.h"
#include "core/thread_slot.h"
#include "core/warnings.h"
#include "sinks/forward/targets.h"

namespace collector::forward {
namespace {

// A task or span that a back end has taken, and that has not ended yet.
struct Forwarded {
  uint64_t began;
  Item item;
  BackEnd* back_end;
  // For a span, the number that BackEnd::start returned.
  uint64_t number = 0;
};

// Holds what the threads share: the back ends, and the open spans, which may end on any thread.
class ForwardSink final : public Sink {
 public:
  explicit ForwardSink(const std::string& target) : back_ends_(make_back_ends(target)) {}

  std::unique_ptr<Writer> open(uint32_t tid) override;

  // Nothing new is forwarded during exit either, when the tool may already have been torn down.
  void end(Ending) override { ended_ = true; }

  // Calls `take` with each back end in order until it returns true, and returns that back end.
  // Returns null if none took the item.
  template <class Take>
  BackEnd* offer(const Item& item, Take take) {
    if (ended_) return nullptr;
    for (const auto& back_end : back_ends_)
      if (back_end->is_bound()) return take(*back_end) ? back_end.get() : nullptr;
    for (const auto& back_end : back_ends_) {
      if (take(*back_end)) return back_end.get();
      if (back_end->is_bound()) return nullptr;
    }
    // omnitrace's own regions are refused even when omnitrace is there, so they prove nothing.
    if (!item.came_from_omnitrace() && !warned_.exchange(true)) warn_of_missing_tools();
    return nullptr;
  }

  void before_event(uint32_t tid) {
    for (const auto& back_end : back_ends_) back_end->before_event(tid);
  }

  void add_span(const Forwarded& span) {
    std::lock_guard lock(mutex_);
    spans_.emplace(span.began, span);
  }

  std::optional<Forwarded> remove_span(uint64_t began) {
    std::lock_guard lock(mutex_);
    auto found = spans_.extract(began);
    return found ? std::optional(found.mapped()) : std::nullopt;
  }

 private:
  void warn_of_missing_tools() const {
    std::string all;
    for (const auto& back_end : back_ends_)
      if (std::string missing = back_end->what_is_missing(); !missing.empty())
        all += (all.empty() ? "" : " and ") + missing;
    if (!all.empty()) warn("PYITTBIND_FORWARD: tasks are not forwarded while " + all);
  }

  const std::vector<std::unique_ptr<BackEnd>> back_ends_;
  std::atomic<bool> ended_{false}, warned_{false};
  std::mutex mutex_;
  std::map<uint64_t, Forwarded> spans_;
};

// The result is never empty, because omnitrace drops a push with an empty name but not its pop.
const char* label(const Event& event) {
  if (event.name && !event.name->text.empty()) return lasting(event.name)->text.data();
  if (!event.fields.address) return "(unnamed)";
  char text[32];
  snprintf(text, sizeof text, "%#llx", static_cast<unsigned long long>(event.fields.address));
  return intern_name(text)->text.data();
}

class ForwardWriter final : public Writer {
 public:
  ForwardWriter(ForwardSink& sink, uint32_t tid) : sink_(sink), tid_(tid) {}

  // Ends the open tasks, whose own ends will never be offered to this sink. A thread that is
  // exiting skips this, because the tool has already destroyed its state for that thread.
  ~ForwardWriter() override {
    while (this_thread.thread && !stack_.empty()) end_task(stack_.back().began);
  }

  bool write(const Event& event) override {
    sink_.before_event(tid_);
    // A tool records a call at the moment and on the thread where it is made. So an event with a
    // timestamp or a track of its own cannot be forwarded.
    bool is_live = !event.fields.at && !event.track;
    switch (event.kind) {
      case Kind::kTaskBegin:
        return is_live && begin_task(event);
      case Kind::kSpanBegin:
        return is_live && begin_span(event);
      case Kind::kMarker:
        return is_live && mark(event);
      case Kind::kTaskEnd:
        end_task(event.task->began);
        return true;
      case Kind::kSpanEnd:
        end_span(event.span->began);
        return true;
      default:
        return false;
    }
  }

 private:
  Item item_of(const Event& event) const { return {event.domain, label(event), tid_}; }

  bool begin_task(const Event& event) {
    Item task = item_of(event);
    BackEnd* back_end = sink_.offer(task, [&](BackEnd& tool) { return tool.push(task); });
    if (back_end) stack_.push_back({event.task->began, task, back_end});
    return back_end;
  }

  void end_task(uint64_t began) {
    auto task = std::find_if(stack_.rbegin(), stack_.rend(),
                             [&](const Forwarded& open) { return open.began == began; });
    if (task == stack_.rend()) return;
    BackEnd* back_end = task->back_end;
    if (back_end->pops_by_name()) {
      back_end->pop(task->item);
    } else {
      // Tasks of other domains may still be open inside this one, and the tool can only pop the
      // innermost. So pop them all, and then push the inner ones again.
      for (auto ended = stack_.rbegin(); ended <= task; ++ended)
        if (ended->back_end == back_end) back_end->pop(ended->item);
      for (auto inner = task.base(); inner != stack_.end(); ++inner)
        if (inner->back_end == back_end) back_end->push(inner->item);
    }
    stack_.erase(std::next(task).base());
  }

  bool begin_span(const Event& event) {
    // Frames are left out because they have no names, and ITT's events because they need not end.
    if (event.span->type != packed::kOverlapped && event.span->type != packed::kRegion)
      return false;
    Item span = item_of(event);
    std::optional<uint64_t> number;
    BackEnd* back_end =
        sink_.offer(span, [&](BackEnd& tool) { return (number = tool.start(span)).has_value(); });
    if (back_end) sink_.add_span({event.span->began, span, back_end, *number});
    return back_end;
  }

  void end_span(uint64_t began) {
    if (std::optional<Forwarded> span = sink_.remove_span(began))
      span->back_end->stop({span->item.domain, span->item.name, tid_}, span->number);
  }

  bool mark(const Event& event) {
    Item marker = item_of(event);
    return sink_.offer(marker, [&](BackEnd& tool) { return tool.mark(marker); });
  }

  ForwardSink& sink_;
  const uint32_t tid_;
  std::vector<Forwarded> stack_;
};

std::unique_ptr<Writer> ForwardSink::open(uint32_t tid) {
  return std::make_unique<ForwardWriter>(*this, tid);
}

}  // namespace
}  // namespace collector::forward

std::shared_ptr<collector::Sink> collector::make_forward_sink(const std::string& target) {
  return std::make_shared<forward::ForwardSink>(target);
}
