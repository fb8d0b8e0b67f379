#include "stack.h"

#include <algorithm>
#include <cstring>

namespace probes {
namespace {

// The first attempts insist on the whole stack. The rest leave out the calls that are in doubt.
constexpr int kAttempts = 12, kInsistentAttempts = 8;
// If a snapshot takes longer, we were interrupted, and do not know to which time it belongs.
constexpr uint64_t kLongestSnapshot = kMillisecond / 2;
constexpr size_t kDeepest = 1024, kMostSureCalls = 50'000;

}  // namespace

// Copies the frames, then the pointer to the innermost, and then the newest frames again. Copying
// takes as long as a short call, so a single copy may hold a function with another one's caller.
bool StackReader::take_snapshot(uintptr_t address, [[maybe_unused]] const PyThreadState& state,
                                uintptr_t& innermost) {
#if PY_VERSION_HEX < 0x030B0000
  // Each frame is an object of its own.
  return read_value(address + offsetof(PyThreadState, frame), innermost);
#else
  // The thread may have made some more calls since `state` was copied. The longer the time between
  // the two copies of a frame, the fewer calls last that long, so they overlap only near the top.
  constexpr size_t kNear = 448, kGrowth = 1024, kLargest = 64 << 10;
  const auto start = reinterpret_cast<uintptr_t>(state.datastack_chunk);
  const size_t used = reinterpret_cast<uintptr_t>(state.datastack_top) - start;
  const size_t limit = reinterpret_cast<uintptr_t>(state.datastack_limit) - start;
  first_ = second_ = {};
  if (used <= std::min(limit, kLargest)) {
    const size_t outer = used - std::min(used, kNear);
    first_ = {start, std::min(used + kNear, limit)};
    second_ = {start + outer, std::min(used + kGrowth, limit) - outer};
  }
  ranges_ = {range(first_.start, first_.size)};
#if PY_VERSION_HEX < 0x030D0000
  // The pointer is on the C stack, in a struct that is replaced whenever C calls Python.
  const uintptr_t holder = reinterpret_cast<uintptr_t>(state.cframe);
  ranges_.push_back(range(holder + offsetof(_PyCFrame, current_frame), sizeof innermost));
  ranges_.push_back(range(address + offsetof(PyThreadState, cframe), sizeof holder));
#else
  ranges_.push_back(range(address + offsetof(PyThreadState, current_frame), sizeof innermost));
#endif
  ranges_.push_back(range(second_.start, second_.size));
  if (!read_memory(ranges_, snapshot_)) return false;
  first_.bytes = snapshot_.data();
  second_.bytes = snapshot_.data() + snapshot_.size() - second_.size;
  std::memcpy(&innermost, &snapshot_[first_.size], sizeof innermost);
#if PY_VERSION_HEX < 0x030D0000
  uintptr_t newer;
  std::memcpy(&newer, &snapshot_[first_.size + sizeof innermost], sizeof newer);
  if (newer != holder) return read_value(newer + offsetof(_PyCFrame, current_frame), innermost);
#endif
  return true;
#endif
}

const char* StackReader::Copy::find_frame(uintptr_t address) const {
  const size_t offset = address - start;
  return offset < size && size - offset >= frame_size ? bytes + offset : nullptr;
}

// Short calls seldom last from one copy to the next, and to refuse them all would give their time
// to their callers. So a call is also believed if it is what the same instruction last surely did.
bool StackReader::is_believable(const FrameFacts& caller, const FrameFacts& callee, bool is_sure) {
  // A generator's frame is in neither copy, so it may be paired with a caller by chance. If that
  // were remembered for an instruction that calls no Python, nothing would ever correct it.
  if (callee.kind == FrameFacts::FRAME_RESUMES) return is_sure;
  if (is_sure) {
    if (sure_calls_.size() > kMostSureCalls) sure_calls_.clear();
    sure_calls_[caller.instruction] = callee.code;
  }
  const auto known = sure_calls_.find(caller.instruction);
  return known != sure_calls_.end() && known->second == callee.code;
}

bool StackReader::walk(uintptr_t innermost, bool& is_cut) {
  frames_.clear();
  doubtful_ = 0;
  FrameFacts frame{};
  frame.kind = FrameFacts::FRAME_ENTERS;
  frame.previous = innermost;
  bool has_callee_stayed = true;
  // Garbage may link in a circle, even among the frames that do not count towards the depth.
  for (size_t steps = 0; frame.previous && frames_.size() < kDeepest; ++steps) {
    char copy[LARGEST_FRAME];
    const char* first = first_.find_frame(frame.previous);
    const char* second = second_.find_frame(frame.previous);
    if (!first && !second && !read_memory(frame.previous, copy, frame_size)) return false;
    frame = decode_frame(first ? first : second ? second : copy);
    if (frame.kind == FrameFacts::FRAME_IS_NONE || steps > 3 * kDeepest) return false;
    if (frame.kind == FrameFacts::FRAME_ENTERS) continue;
    const FrameFacts later = first && second ? decode_frame(second) : frame;
    if (first && second && !frames_.empty()) {
      const bool is_sure = has_callee_stayed && later.instruction == frame.instruction;
      if (!is_believable(frame, frames_.back(), is_sure)) doubtful_ = frames_.size();
    }
    has_callee_stayed = later.code == frame.code;
    // A frame that is being set up still has the link of the one that lay there before.
    if (has_callee_stayed && later.previous != frame.previous) return false;
    frames_.push_back(frame);
  }
  is_cut = frame.previous;
  // A frame that yields or ends loses the link to its caller, so the stack only seems to end there.
  return is_cut || frame.kind == FrameFacts::FRAME_CALLS || frame.kind == FrameFacts::FRAME_ENTERS;
}

// A frame that has returned stays in memory, and may by now link to another function than the one
// that called it. Returns false if nothing is left, or if a doubtful frame is.
bool StackReader::drop_returned(bool drops_doubtful) {
  size_t returned = drops_doubtful ? doubtful_ : 0;
  auto has_ended = [&] { return frames_[returned].kind == FrameFacts::FRAME_HAS_ENDED; };
  while (returned < frames_.size() && has_ended()) ++returned;
#if PY_VERSION_HEX >= 0x030B0000
  constexpr size_t kLookedAt = 8;
  ranges_.clear();
  for (size_t at = returned; at < std::min(frames_.size(), returned + kLookedAt); ++at)
    ranges_.push_back(range(frames_[at].instruction, 1));
  if (!read_memory(ranges_, opcodes_)) return false;
  for (size_t at = 0; at < opcodes_.size() && is_return_opcode(opcodes_[at]); ++at) ++returned;
#endif
  frames_.erase(frames_.begin(), frames_.begin() + returned);
  return returned >= doubtful_ && (!returned || !frames_.empty());
}

bool StackReader::read(uintptr_t address, PyThreadState state, std::vector<SampledFrame>& frames,
                       uint64_t& time) {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (attempt && (!read_value(address, state) || state.interp != interpreter)) return false;
    uintptr_t innermost;
    bool is_cut;
    frames.clear();
    time = read_clock();
    if (!take_snapshot(address, state, innermost)) continue;
    if (read_clock() - time > kLongestSnapshot && attempt < 2) continue;
    if (!walk(innermost, is_cut) || !drop_returned(attempt >= kInsistentAttempts) ||
        !codes_.resolve(frames_, frames))
      continue;
    // While we were interrupted, the frames' code may have been freed and its address used again.
    if (codes_.has_loaded() && read_clock() - time > kLongestSnapshot) continue;
    if (is_cut) frames.push_back({collector.function("(outer frames left out)", "", 0, true), 0});
    std::reverse(frames.begin(), frames.end());
    return true;
  }
  return false;
}

}  // namespace probes
