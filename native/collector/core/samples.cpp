#include "core/samples.h"

#include <unordered_map>
#include <utility>

#include "core/registry.h"
#include "core/thread_directory.h"

namespace collector {
namespace {

// While nothing changes, pulses grow rarer, until there is one in this time.
constexpr uint64_t kLongestSilence = kSecond;

// What was last written of one thread.
struct Written {
  uint64_t stack = 0, state = 0, time = 0, cpu_ns = 0;
  uint64_t round = 0;
  std::string name;
  bool has_new_name = true;
  // It has recorded an event of its own since `time`.
  bool was_busy = false;
};

// A watcher that has found nothing leaves no task. So pulses say which ones an output listens to.
uint64_t bits_of(const Watchers& watchers, OutputSet output) {
  uint64_t bits = 0, bit = 1;
  for (const IttDomain* domain : watchers.domains) {
    if (domain && domain_of(domain)->outputs & output) bits |= bit;
    bit <<= 1;
  }
  return bits;
}

class Samples {
 public:
  void add(Thread& thread, const SamplingRound& round) {
    if (!round.period_ns || thread.muted) return end(thread);
    const uint64_t start = round.count ? round.threads[0].time : read_clock();
    // The sampler was held up, and has stacks from a pause or from before a recording began.
    if (start < listening_since) return;
    ++round_;
    // An output that has just been added knows nothing of the earlier rounds.
    const bool is_new = std::exchange(epoch_, thread.known_epoch) != thread.known_epoch;
    const bool is_due = is_new || start - last_full_ >= kLongestSilence;
    look_up(round);
    failed_ += round.failed;
    if (is_due) pulse(thread, round, last_full_ = start);

    for (const SampledThread* one = round.threads; one != round.threads + round.count; ++one) {
      auto found = written_.find(one->tid);
      if (found == written_.end() || found->second.round != round_) continue;
      if (is_new) found->second.state = packed::kGone;
      add_thread(thread, *one, found->second, is_due && (is_new || any_ring));
    }
    remove_the_gone(thread);

    // A process may be killed at any time, and its last stacks then count until the last pulse.
    const uint64_t now = thread.clock.now();
    if (now - last_record_ >= (now - last_change_) / 3 && last_change_ < start)
      pulse(thread, round, now);
  }

 private:
  // Finds the threads of this round that the program has not asked to leave out.
  void look_up(const SamplingRound& round) {
    const ThreadEntry unknown;
    Lock lock;
    for (const SampledThread* one = round.threads; one != round.threads + round.count; ++one) {
      auto found = thread_directory().find(one->tid);
      const ThreadEntry& entry = found == thread_directory().end() ? unknown : found->second;
      if (entry.is_ignored) continue;
      Written& written = written_[one->tid];
      written.round = round_;
      ++taken_;
      written.was_busy = entry.clock && entry.clock->latest() > written.time;
      if (entry.name != written.name) written.name = entry.name, written.has_new_name = true;
    }
  }

  void add_thread(Thread& thread, const SampledThread& sampled, Written& written, bool repeats) {
    if ((std::exchange(written.has_new_name, false) || repeats) && !written.name.empty()) {
      Event naming(Kind::kThreadName);
      naming.fields.type = 1;
      naming.fields.within_tid = sampled.tid;
      naming.data = written.name;
      send(thread, naming, sampled.time);
    }
    frames_.clear();
    uint64_t stack = 0;
    for (const SampledFrame* one = sampled.frames; one != sampled.frames + sampled.depth; ++one) {
      const Name* function = name_of(one->function);
      stack = Id(stack, function->index << 32 | one->line).hash() | packed::kHashedIndex;
      frames_.push_back({stack, function, one->line});
    }
    // A reader gives a whole sample to the tasks that were open at its time. So a sample must not
    // go on once its thread may have begun or ended one.
    const bool is_same =
        stack == written.stack && sampled.state == written.state && !written.was_busy;
    // A loop that polls is nearly always seen asleep. A new sample tells it from one long wait.
    const bool has_woken = sampled.state == packed::kBlocked && sampled.cpu_ns != written.cpu_ns &&
                           sampled.time >= written.time + kLongestSilence;
    if (is_same && !has_woken && !repeats) return;

    Event event(Kind::kSample);
    event.fields.within_tid = sampled.tid;
    event.fields.type = written.state = sampled.state;
    event.fields.index = written.stack = stack;
    event.frames = &frames_;
    const bool is_repeat = is_same && !has_woken;
    if (is_repeat) event.fields.flags = packed::kCarried, event.fields.began = written.time;
    send(thread, event, sampled.time);
    if (!is_repeat) written.time = event.time, written.cpu_ns = sampled.cpu_ns;
    if (!is_same) last_change_ = event.time;
  }

  void remove_the_gone(Thread& thread) {
    for (auto one = written_.begin(); one != written_.end();) {
      if (one->second.round == round_) {
        ++one;
        continue;
      }
      Event event(Kind::kSample);
      event.fields.within_tid = one->first;
      send(thread, event, 0);
      one = written_.erase(one);
    }
  }

  void end(Thread& thread) {
    if (std::exchange(epoch_, 0)) pulse(thread, {}, read_clock());
    written_.clear();
  }

  void pulse(Thread& thread, const SamplingRound& round, uint64_t time) {
    Event event(Kind::kPulse);
    event.fields.value = round.period_ns;
    event.fields.count = std::exchange(taken_, 0);
    event.fields.index = std::exchange(failed_, 0);
    last_record_ = event.time = thread.clock.after(time);
    // Each output has a filter of its own, which may leave a watcher's domain out.
    for (OutputSet left = active_outputs; left; left &= left - 1) {
      const OutputSet output = left & -left;
      event.fields.type = bits_of(round.watchers, output);
      thread.send(event, output);
    }
  }

  // Samples have no domain, so no filter applies to them.
  void send(Thread& thread, Event& event, uint64_t time) {
    last_record_ = event.time = thread.clock.after(time);
    thread.send(event, active_outputs);
  }

  std::unordered_map<uint32_t, Written> written_;
  std::vector<StackFrame> frames_;
  uint64_t round_ = 0, taken_ = 0, failed_ = 0;
  uint64_t last_record_ = 0, last_change_ = 0, last_full_ = 0;
  uint32_t epoch_ = 0;
};

Samples* samples;

}  // namespace

void record_round(Thread& thread, const SamplingRound& round) {
  if (!samples) samples = new Samples;
  samples->add(thread, round);
}

void forget_samples() { samples = nullptr; }

}  // namespace collector
