#include "sampler.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/disk.h"
#include "file_thread.h"
#include "packed_format.h"

namespace probes {
namespace {

// Returns 0 if the thread has ended. The id of its clock is what pthread_getcpuclockid would give.
uint64_t cpu_time_of(uint32_t tid) {
  constexpr uint32_t kOfThread = 6;
  return read_clock(static_cast<clockid_t>(~tid << 3 | kOfThread));
}

// This also holds for a thread that only waits for a free core.
bool is_runnable(uint32_t tid) {
  const std::string path = "/proc/self/task/" + std::to_string(tid) + "/stat";
  std::optional<std::string> facts;
  with_own_descriptors([&] { facts = ::collector::read_file(path); });
  const size_t end_of_name = facts ? facts->rfind(") ") : std::string::npos;
  return end_of_name != std::string::npos && (*facts)[end_of_name + 2] == 'R';
}

// Whether the thread has slept ever since its processor time was `cpu_ns`. If we have taken its
// core, it gets that back while we ask for its state, and may fall asleep somewhere else by then.
bool is_asleep(uint32_t tid, uint64_t cpu_ns) {
  return cpu_time_of(tid) == cpu_ns && !is_runnable(tid) && cpu_time_of(tid) == cpu_ns;
}

}  // namespace

// Follows the interpreter's list of threads, which may change meanwhile.
bool Sampler::list_threads() {
  constexpr size_t kMostThreads = 100'000;
  // Most often the list is as it was, and then one call reads all of it.
  ranges_.clear();
  for (const Listed& one : listed_) ranges_.push_back(range(one.address, sizeof one.state));
  if (!read_memory(ranges_, copies_)) ranges_.clear();
  listed_.clear();
  auto address = reinterpret_cast<uintptr_t>(PyInterpreterState_ThreadHead(interpreter));
  while (address) {
    const size_t at = listed_.size();
    PyThreadState& state = listed_.emplace_back(Listed{address, {}}).state;
    if (at < ranges_.size() && reinterpret_cast<uintptr_t>(ranges_[at].iov_base) == address) {
      std::memcpy(&state, &copies_[at * sizeof state], sizeof state);
    } else if (!read_value(address, state)) {
      return false;
    }
    if (state.interp != interpreter || at == kMostThreads) return false;
    address = reinterpret_cast<uintptr_t>(state.next);
  }
  return true;
}

// Returns false if the thread has no stack. If that cannot be read, it keeps its previous one.
bool Sampler::sample(const Listed& listed, Thread& thread) {
  SampledThread& sample = thread.sample;
  // Until a thread has started, its state may name the thread that made it.
  if (std::exchange(thread.pthread, listed.state.thread_id) != listed.state.thread_id ||
      !sample.tid)
    sample.tid = thread_id_of(thread.pthread), thread.read_at = 0;
  sample.time = read_clock();
  const uint64_t cpu_ns = sample.tid ? cpu_time_of(sample.tid) : 0;
  if (!cpu_ns) return false;
  // A thread that has not run is where it was. Some kernels count CPU time too coarsely to show
  // every run, so it is still read once a second.
  if (std::exchange(sample.cpu_ns, cpu_ns) == cpu_ns && sample.time - thread.read_at < kSecond)
    return !thread.frames.empty();

  const bool waits = waits_for_gil(thread.pthread);
  if (!reader_.read(listed.address, listed.state, frames_, sample.time)) {
    ++failed_;
    return !thread.frames.empty();
  }
  thread.read_at = sample.time;
  thread.frames.swap(frames_);
  if (waits) {
    sample.state = packed::kGilWait;
  } else {
    sample.state = is_asleep(sample.tid, cpu_ns) ? packed::kBlocked : packed::kRunning;
  }
  return !thread.frames.empty();
}

void Sampler::take_round(uint64_t period_ns, const Watchers& watchers) {
  if (!list_threads() && !list_threads()) return void(++failed_);
  ++round_;
  samples_.clear();
  for (const Listed& listed : listed_) {
    Thread& thread = threads_[listed.state.id];
    if (std::exchange(thread.round, round_) == round_ || !sample(listed, thread)) continue;
    thread.sample.frames = thread.frames.data();
    thread.sample.depth = thread.frames.size();
    samples_.push_back(thread.sample);
  }
  const SamplingRound round{period_ns, samples_.data(), samples_.size(), std::exchange(failed_, 0),
                            watchers};
  collector.sample(&round);
  for (auto one = threads_.begin(); one != threads_.end();)
    one = one->second.round == round_ ? std::next(one) : threads_.erase(one);
}

}  // namespace probes
