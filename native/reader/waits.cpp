#include "waits.h"

#include "packed_format.h"
#include "timeline.h"

namespace reader {
namespace {

// How many holds of one object a thread is remembered to have. Some libraries report acquiring and
// never releasing, which would otherwise use memory without limit.
constexpr size_t kMaxHolds = 64;

}  // namespace

void Waits::add(const Step& step) {
  if (step.window > window_) {
    // The steps that ended these periods may lie between two selected cuts.
    waiting_.clear(), holds_.clear();
    window_ = step.window;
  }
  switch (step.action) {
    case packed::kPrepare:
      return void(waiting_.try_emplace({step.address, step.tid}, step));
    case packed::kCancel:
      return void(end_wait(step));
    case packed::kAcquired:
      return acquire(step, end_wait(step));
    case packed::kReleasing:
      return release(step);
    case packed::kCreate:
    case packed::kDestroy:
      holds_.erase(step.address), signals_.erase(step.address);
  }
}

void Waits::finish() {
  for (const auto& [key, wait] : waiting_) add_period(wait, kNeverEnds, false);
  for (const auto& [address, holders] : holds_) {
    for (const auto& [tid, holds] : holders) add_period(holds.front(), kNeverEnds, true);
  }
  waiting_.clear(), holds_.clear();
}

void Waits::add_period(const Step& first, int64_t end, bool is_hold) {
  periods.push_back({first.time, end, first.tid, first.object, is_hold, first.address});
}

bool Waits::end_wait(const Step& step) {
  auto wait = waiting_.extract({step.address, step.tid});
  if (!wait) return false;
  add_period(wait.mapped(), step.time, false);
  return true;
}

// Neither a barrier nor a signal is held. TBB hands over work by releasing an unnamed address,
// which another thread then acquires and never releases.
void Waits::acquire(const Step& step, bool waited) {
  if (step.is_barrier || (!waited && !step.is_named && signals_.count(step.address))) return;
  std::vector<Step>& holds = holds_[step.address][step.tid];
  if (holds.size() == kMaxHolds) holds.erase(holds.begin());
  holds.push_back(step);
}

void Waits::release(const Step& step) {
  auto object = holds_.find(step.address);
  if (object == holds_.end() || !object->second.count(step.tid)) {
    return void(signals_.insert(step.address));
  }
  std::vector<Step>& holds = object->second[step.tid];
  add_period(holds.back(), step.time, true);
  holds.pop_back();
  if (holds.empty()) object->second.erase(step.tid);
  if (object->second.empty()) holds_.erase(object);
}

}  // namespace reader
