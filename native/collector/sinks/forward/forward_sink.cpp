#include "sinks/forward/forward_sink.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "../../../omnitrace/hub.h"
#include "../../../omnitrace/sibling.h"
#include "base/stderr.h"
#include "core/registry.h"
#include "core/thread.h"

namespace collector {
namespace {

// Where a task or a marker went.
enum class Way { kNowhere, kOmnitrace, kRoctx };

struct Forwarded {
  uint64_t began;
  const char* name;
  Way way;
};

struct ForwardedSpan {
  Forwarded task;
  uint32_t tid;
  uint64_t range;
};

// The libraries, and what every thread's writer shares.
class ForwardSink final : public Sink {
 public:
  explicit ForwardSink(const std::string& target)
      : wants_omnitrace_(target != "roctx"), wants_roctx_(target == "roctx" || target == "auto") {}

  std::unique_ptr<Writer> open(const Thread& thread) override;

  // Also at exit, when AMD's libraries may already have been torn down.
  void finish() override { finished_ = true; }

  // Pushes a region if omnitrace takes it. Otherwise says whether ROCTx is there to be called.
  Way choose(const Domain* domain, const char* name) {
    if (finished_ || !load_hub()) return Way::kNowhere;
    // The bridge's own tasks came from there.
    bool returning = domain && domain->text == "omnitrace";
    if (wants_omnitrace_ && !roctx_ && !returning && omnitrace(OMNI_PUSH_REGION, name))
      return Way::kOmnitrace;
    if (wants_roctx_ && !roctx_) roctx_ = find_roctx_.load()();
    if (roctx_) return Way::kRoctx;
    if (!returning && !warned_.exchange(true))
      warn("PYITTBIND_FORWARD: tasks are not forwarded while " + what_is_missing());
    return Way::kNowhere;
  }

  bool omnitrace(OmniOperation operation, const char* name) const {
    return forward_.load()(operation, name);
  }
  const Roctx& roctx() const { return *roctx_; }

  void remember(const ForwardedSpan& span) {
    std::lock_guard lock(mutex_);
    spans_.emplace(span.task.began, span);
  }

  std::optional<ForwardedSpan> recall(uint64_t began) {
    std::lock_guard lock(mutex_);
    auto found = spans_.extract(began);
    return found ? std::optional(found.mapped()) : std::nullopt;
  }

  // omnitrace's regions belong to a thread, and only that thread can pop them.
  void leave_pop(uint32_t tid, const char* name) {
    warn(
        "PYITTBIND_FORWARD: a task ended on another thread, so omnitrace shows it as lasting "
        "until the next event on its own; roctx has no such limit");
    std::lock_guard lock(mutex_);
    left_pops_.emplace(tid, name);
    any_left_pops_ = true;
  }

  const char* take_left_pop(uint32_t tid) {
    if (!any_left_pops_) return nullptr;
    std::lock_guard lock(mutex_);
    auto found = left_pops_.extract(tid);
    any_left_pops_ = !left_pops_.empty();
    return found ? found.mapped() : nullptr;
  }

 private:
  // Not in the constructor, which holds the Lock: a library that annotates while it is being
  // loaded takes the loader's lock and ours in the other order.
  bool load_hub() {
    if (forward_) return true;
    if (hub_is_missing_) return false;
    void* hub = open_sibling(OMNI_HUB_FILE);
    if (!hub) {
      hub_is_missing_ = true;
      warn("PYITTBIND_FORWARD: " OMNI_HUB_FILE " must be beside the collector");
      return false;
    }
    find_roctx_ = reinterpret_cast<FindRoctx>(dlsym(hub, "pyittbind_omnitrace_roctx"));
    forward_ = reinterpret_cast<Forward>(dlsym(hub, "pyittbind_omnitrace_forward"));
    return true;
  }

  std::string what_is_missing() const {
    std::string omnitrace = "no omnitrace or rocprof-sys user library with callbacks is loaded";
    std::string roctx = "ROCTx is not found (set ROCM_PATH)";
    return !wants_roctx_ ? omnitrace : !wants_omnitrace_ ? roctx : omnitrace + " and " + roctx;
  }

  using Forward = decltype(&pyittbind_omnitrace_forward);
  using FindRoctx = decltype(&pyittbind_omnitrace_roctx);

  const bool wants_omnitrace_, wants_roctx_;
  std::atomic<Forward> forward_{nullptr};
  std::atomic<FindRoctx> find_roctx_{nullptr};
  std::atomic<const Roctx*> roctx_{nullptr};
  std::atomic<bool> finished_{false}, warned_{false}, hub_is_missing_{false}, any_left_pops_{false};
  std::mutex mutex_;
  std::map<uint64_t, ForwardedSpan> spans_;
  std::multimap<uint32_t, const char*> left_pops_;
};

// omnitrace drops a push with an empty name, but not its pop.
const char* label(const Event& event) {
  if (event.name && !event.name->text.empty()) return event.name->text.data();
  if (!event.fields.address) return "(unnamed)";
  char text[32];
  snprintf(text, sizeof text, "%#llx", static_cast<unsigned long long>(event.fields.address));
  return intern_name(text)->text.data();
}

class ForwardWriter final : public Writer {
 public:
  ForwardWriter(ForwardSink& sink, uint32_t tid) : sink_(sink), tid_(tid) {}

  // The ends of these will not be offered. A thread that is exiting has lost AMD's state already.
  ~ForwardWriter() override {
    while (this_thread.thread && !stack_.empty()) end_task(stack_.back().began);
  }

  bool write(const Event& event) override {
    while (const char* name = sink_.take_left_pop(tid_)) sink_.omnitrace(OMNI_POP_REGION, name);
    // AMD's calls mean "now, on this thread".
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
  bool begin_task(const Event& event) {
    const char* name = label(event);
    Way way = sink_.choose(event.domain, name);
    if (way == Way::kNowhere) return false;
    if (way == Way::kRoctx) sink_.roctx().push(name);
    stack_.push_back({event.task->began, name, way});
    return true;
  }

  void end_task(uint64_t began) {
    auto task = std::find_if(stack_.rbegin(), stack_.rend(),
                             [&](const Forwarded& open) { return open.began == began; });
    if (task == stack_.rend()) return;
    if (task->way == Way::kOmnitrace) {
      sink_.omnitrace(OMNI_POP_REGION, task->name);
    } else {
      // ROCTx pops only the innermost, so tasks of other domains inside this one begin again.
      for (auto ended = stack_.rbegin(); ended <= task; ++ended)
        if (ended->way == Way::kRoctx) sink_.roctx().pop();
      for (auto inner = task.base(); inner != stack_.end(); ++inner)
        if (inner->way == Way::kRoctx) sink_.roctx().push(inner->name);
    }
    stack_.erase(std::next(task).base());
  }

  bool begin_span(const Event& event) {
    // Frames have no names, and events need not end.
    if (event.span->type != packed::kOverlapped && event.span->type != packed::kRegion)
      return false;
    const char* name = label(event);
    Way way = sink_.choose(event.domain, name);
    if (way == Way::kNowhere) return false;
    if (way == Way::kRoctx && !(sink_.roctx().start && sink_.roctx().stop)) return false;
    uint64_t range = way == Way::kRoctx ? sink_.roctx().start(name) : 0;
    sink_.remember({{event.span->began, name, way}, tid_, range});
    return true;
  }

  void end_span(uint64_t began) {
    std::optional<ForwardedSpan> span = sink_.recall(began);
    if (!span) return;
    if (span->task.way == Way::kRoctx)
      sink_.roctx().stop(span->range);
    else if (span->tid == tid_)
      sink_.omnitrace(OMNI_POP_REGION, span->task.name);
    else
      sink_.leave_pop(span->tid, span->task.name);
  }

  // For omnitrace an empty region, since its `progress` is meant for causal profiling.
  bool mark(const Event& event) {
    const char* name = label(event);
    Way way = sink_.choose(event.domain, name);
    if (way == Way::kOmnitrace) sink_.omnitrace(OMNI_POP_REGION, name);
    if (way == Way::kRoctx && sink_.roctx().mark) sink_.roctx().mark(name);
    return way != Way::kNowhere;
  }

  ForwardSink& sink_;
  const uint32_t tid_;
  std::vector<Forwarded> stack_;
};

std::unique_ptr<Writer> ForwardSink::open(const Thread& thread) {
  return std::make_unique<ForwardWriter>(*this, thread.tid);
}

}  // namespace

std::shared_ptr<Sink> make_forward_sink(const std::string& target) {
  return std::make_shared<ForwardSink>(target);
}

}  // namespace collector
