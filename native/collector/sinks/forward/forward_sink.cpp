#include "sinks/forward/forward_sink.h"

#include <algorithm>
#include <cstdio>
#include <map>
#include <mutex>

#include "core/number.h"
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
  // If this is not 0, the tool has not heard of the begin, which was at this time.
  uint64_t past_begin = 0;
};

// A later value replaces an earlier one with the same key.
void add_argument(Item& item, const Event& event) {
  std::vector<Argument>& arguments = item.arguments;
  const bool is_formatted = event.fields.type == packed::kFormatted;
  const std::string_view key = is_formatted ? "details" : event.name->text;
  auto place = std::find_if(arguments.begin(), arguments.end(),
                            [&](const Argument& known) { return known.key == key; });
  const bool has_room = place != arguments.end() || arguments.size() < kMostArguments;
  if (!has_room || event.data.size() > kLongestArgument)
    warn("PYITTBIND_FORWARD: only 64 arguments of a task are forwarded, and 1,024 bytes of each");
  if (!has_room) return;
  size_t size = std::min(event.data.size(), kLongestArgument);
  // A text is not cut inside a character of UTF-8.
  if (event.fields.type >= packed::kText)
    while (size && size < event.data.size() && (event.data[size] & 0xC0) == 0x80) --size;
  if (place == arguments.end()) place = arguments.emplace(place);
  *place = {std::string(key), event.fields.type, std::string(event.data.substr(0, size))};
}

uint64_t shown_time(const Event& event) { return event.fields.at ? event.fields.at : event.time; }

// Holds what the threads share: the back ends, and the open spans, which may end on any thread.
class ForwardSink final : public Sink {
 public:
  explicit ForwardSink(const std::string& target)
      : back_ends_(make_back_ends(target)),
        detailed_(dynamic_cast<DetailedBackEnd*>(back_ends_.front().get())) {}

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

  // Returns null if the target has no such back end.
  DetailedBackEnd* detailed() const { return ended_ ? nullptr : detailed_; }

  void before_event(uint32_t tid) {
    for (const auto& back_end : back_ends_) back_end->before_event(tid);
  }

  void add_span(const Forwarded& span) {
    std::lock_guard lock(mutex_);
    spans_.emplace(span.began, span);
  }

  void describe_span(const Event& metadata) {
    std::lock_guard lock(mutex_);
    auto found = spans_.find(metadata.span->began);
    if (found != spans_.end()) add_argument(found->second.item, metadata);
  }

  std::optional<Forwarded> remove_span(uint64_t began) {
    std::lock_guard lock(mutex_);
    auto found = spans_.extract(began);
    return found ? std::optional(std::move(found.mapped())) : std::nullopt;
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
  DetailedBackEnd* const detailed_;
  std::atomic<bool> ended_{false}, warned_{false};
  std::mutex mutex_;
  std::map<uint64_t, Forwarded> spans_;
};

// The result is never empty, because omnitrace drops a push with an empty name but not its pop.
const Name* label(const Event& event) {
  if (event.name && !event.name->text.empty()) return event.name;
  if (event.span && event.span->type == packed::kFrame) return intern_name("frame");
  if (!event.fields.address) return intern_name("(unnamed)");
  char text[32];
  snprintf(text, sizeof text, "%#llx", static_cast<unsigned long long>(event.fields.address));
  return intern_name(text);
}

class ForwardWriter final : public Writer {
 public:
  ForwardWriter(ForwardSink& sink, uint32_t tid) : sink_(sink), tid_(tid) {}

  // Ends the open tasks, whose own ends will never be offered to this sink. A thread that is
  // exiting skips this, because the tool has already destroyed its state for that thread.
  ~ForwardWriter() override {
    for (; this_thread.thread && !stack_.empty(); stack_.pop_back())
      if (!stack_.back().past_begin) stack_.back().back_end->pop(stack_.back().item);
  }

  bool write(const Event& event) override {
    sink_.before_event(tid_);
    // The tool would put these on the calling thread, which is not theirs.
    if (event.fields.flags & packed::kGuest) return false;
    switch (event.kind) {
      case Kind::kTaskBegin:
        return begin_task(event);
      case Kind::kSpanBegin:
        return begin_span(event);
      case Kind::kMarker:
        return mark(event);
      case Kind::kTaskEnd:
        end_task(event);
        return true;
      case Kind::kSpanEnd:
        end_span(event);
        return true;
      default:
        if (DetailedBackEnd* tool = sink_.detailed()) send_detail(*tool, event);
        return false;
    }
  }

 private:
  Item item_of(const Event& event) const {
    return {event.domain, label(event), tid_, event.task ? event.task->name_keeper : nullptr};
  }

  // A tool records a call at the moment and on the thread where it is made. So an event with a
  // timestamp or a track of its own, or a begin that comes late, needs DetailedBackEnd::submit.
  static bool is_live(const Event& event) {
    return !event.fields.at && !event.track && !event.is_late;
  }

  std::vector<Forwarded>::reverse_iterator find_task(uint64_t began) {
    return std::find_if(stack_.rbegin(), stack_.rend(),
                        [&](const Forwarded& open) { return open.began == began; });
  }

  bool begin_task(const Event& event) {
    Item task = item_of(event);
    const uint64_t past_begin = is_live(event) ? 0 : shown_time(event);
    BackEnd* back_end = past_begin
                            ? sink_.detailed()
                            : sink_.offer(task, [&](BackEnd& tool) { return tool.push(task); });
    if (back_end) stack_.push_back({event.task->began, std::move(task), back_end, 0, past_begin});
    return back_end;
  }

  void end_task(const Event& event) {
    auto task = find_task(event.task->began);
    if (task == stack_.rend()) return;
    const bool is_withdrawn = event.fields.flags & packed::kWithdrawn;
    // A tool that has heard of the begin cannot be made to forget it.
    if (is_withdrawn && sink_.detailed())
      task->item.arguments.push_back({"withdrawn", packed::kText, "yes"});
    if (!task->past_begin)
      pop(task);
    else if (!is_withdrawn)
      submit(task->item, DetailedBackEnd::kNested, task->past_begin, event);
    stack_.erase(std::next(task).base());
  }

  // Other tasks may still be open inside this one, and the tool can only pop the innermost of a
  // stack. So those are popped too, and then pushed again.
  void pop(std::vector<Forwarded>::reverse_iterator task) {
    BackEnd& tool = *task->back_end;
    auto is_in_the_way = [&](const Forwarded& inner) {
      return inner.back_end == &tool && !inner.past_begin &&
             tool.share_a_stack(task->item, inner.item);
    };
    for (auto inner = stack_.rbegin(); inner != task; ++inner)
      if (is_in_the_way(*inner)) tool.pop(inner->item);
    tool.pop(task->item);
    for (auto inner = task.base(); inner != stack_.end(); ++inner)
      if (is_in_the_way(*inner)) tool.push(inner->item);
  }

  bool begin_span(const Event& event) {
    const packed::SpanType type = event.span->type;
    // ITT's events need not end, so nothing is kept for them.
    if (type == packed::kEvent) return sink_.detailed();
    Item span = item_of(event);
    if (!is_live(event) || (type != packed::kOverlapped && type != packed::kRegion)) {
      BackEnd* tool = sink_.detailed();
      if (tool) sink_.add_span({event.span->began, span, tool, 0, shown_time(event)});
      return tool;
    }
    std::optional<uint64_t> number;
    BackEnd* back_end =
        sink_.offer(span, [&](BackEnd& tool) { return (number = tool.start(span)).has_value(); });
    if (back_end) sink_.add_span({event.span->began, span, back_end, *number});
    return back_end;
  }

  void end_span(const Event& event) {
    if (event.span->type == packed::kEvent)
      return submit(item_of(event), DetailedBackEnd::kOverlapping, event.span->began, event);
    std::optional<Forwarded> span = sink_.remove_span(event.span->began);
    if (!span) return;
    span->item.tid = tid_;
    if (!span->past_begin) return span->back_end->stop(span->item, span->number);
    submit(span->item, DetailedBackEnd::kOverlapping, span->past_begin, event);
  }

  bool mark(const Event& event) {
    Item marker = item_of(event);
    if (is_live(event))
      return sink_.offer(marker, [&](BackEnd& tool) { return tool.mark(marker); });
    submit(marker, DetailedBackEnd::kInstant, shown_time(event), event);
    return sink_.detailed();
  }

  void submit(const Item& item, DetailedBackEnd::Past shape, uint64_t began, const Event& end) {
    if (DetailedBackEnd* tool = sink_.detailed()) tool->submit(item, shape, began, shown_time(end));
  }

  void send_detail(DetailedBackEnd& tool, const Event& event) {
    const packed::Fields& fields = event.fields;
    if (event.kind == Kind::kMetadata && event.span) {
      sink_.describe_span(event);
    } else if (event.kind == Kind::kMetadata && event.task) {
      if (auto task = find_task(event.task->began); task != stack_.rend())
        add_argument(task->item, event);
    } else if (event.kind == Kind::kCounter) {
      const Number value = Number::read(fields.type, &fields.value);
      tool.count(item_of(event), value.is_real ? value.real : static_cast<double>(value.integer));
    } else if (event.kind == Kind::kThreadName && !fields.type) {
      // The tool knows the operating system's names by itself.
      tool.name_thread(tid_, std::string(event.data));
    }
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
