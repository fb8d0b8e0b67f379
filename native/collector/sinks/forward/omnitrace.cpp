// Forwards to the user library of omnitrace or of its successor, rocprof-sys.

#include <map>
#include <mutex>

#include "sinks/forward/amd_function.h"
#include "sinks/forward/back_end.h"

namespace collector::forward {
namespace {

class OmnitraceBackEnd final : public BackEnd {
 public:
  bool push(const Item& task) override {
    auto* call = forward_.get();
    // Sending a region back to where it came from would show it twice.
    return call && !task.came_from_omnitrace() && call(OMNI_PUSH_REGION, task.lasting_text());
  }

  void pop(const Item& task) override { pop_region(task.lasting_text()); }
  // A pop names its region.
  bool share_a_stack(const Item&, const Item&) const override { return false; }

  // A region belongs to the thread that pushed it, so a span's number is that thread's id.
  std::optional<uint64_t> start(const Item& span) override {
    return push(span) ? std::optional<uint64_t>(span.tid) : std::nullopt;
  }

  // Only the thread that pushed a region can pop it. Any other leaves the pop for that thread.
  void stop(const Item& span, uint64_t pushing_tid) override {
    if (span.tid == pushing_tid) return pop(span);
    warn(
        "PYITTBIND_FORWARD: a task ended on another thread, so omnitrace shows it as lasting "
        "until the next event on its own; roctx has no such limit");
    std::lock_guard lock(mutex_);
    waiting_pops_.emplace(pushing_tid, span.lasting_text());
    any_waiting_pops_ = true;
  }

  // A marker becomes an empty region, because omnitrace's `progress` is meant for causal profiling.
  bool mark(const Item& marker) override {
    if (!push(marker)) return false;
    pop(marker);
    return true;
  }

  void before_event(uint32_t tid) override {
    while (const char* name = take_waiting_pop(tid)) pop_region(name);
  }

  // The user library's callbacks can be set or removed at any time.
  bool is_bound() const override { return false; }

  std::string what_is_missing() const override {
    if (forward_.is_missing()) return "";
    return "no omnitrace or rocprof-sys user library with callbacks is loaded";
  }

 private:
  void pop_region(const char* name) { forward_.get()(OMNI_POP_REGION, name); }

  const char* take_waiting_pop(uint32_t tid) {
    if (!any_waiting_pops_) return nullptr;
    std::lock_guard lock(mutex_);
    auto found = waiting_pops_.extract(tid);
    any_waiting_pops_ = !waiting_pops_.empty();
    return found ? found.mapped() : nullptr;
  }

  AmdFunction<decltype(pyittbind_omnitrace_forward)> forward_{"pyittbind_omnitrace_forward"};
  std::mutex mutex_;
  std::multimap<uint32_t, const char*> waiting_pops_;
  std::atomic<bool> any_waiting_pops_{false};
};

}  // namespace

std::unique_ptr<BackEnd> make_omnitrace() { return std::make_unique<OmnitraceBackEnd>(); }

}  // namespace collector::forward
