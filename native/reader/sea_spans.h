// The overlapped tasks, events, frames and regions that are open in a SEA folder.
//
// Threads often share an id: SEA's macros and ITT's events use the same one on every thread. So an
// end closes its own thread's latest span, and another thread's only if its own has none.
#pragma once

#include <map>
#include <tuple>
#include <vector>

namespace reader {

class SeaSpans {
 public:
  // What an end has in common with its begin: the begin's record type, the domain and the id.
  using Key = std::tuple<uint8_t, uint32_t, uint64_t, uint64_t>;
  // The thread whose file holds a record, and the track that it was on.
  using Place = std::pair<uint32_t, uint64_t>;
  struct Span {
    uint64_t began;
    int64_t time;
    // Whether an end from another thread may close it.
    bool is_shared;
  };

  void open(const Key& key, Place place, Span span) { open_[{key, place}].push_back(span); }

  // Returns the `began` of the span that this end closes, or 0 if there is none.
  uint64_t close(const Key& key, Place place) {
    auto found = open_.find({key, place});
    if (found == open_.end()) found = find_elsewhere(key, place);
    if (found == open_.end()) return 0;
    const uint64_t began = found->second.back().began;
    found->second.pop_back();
    if (found->second.empty()) open_.erase(found);
    return began;
  }

  // Returns the latest span that was begun in this place, or null.
  const Span* latest(const Key& key, Place place) const {
    auto found = open_.find({key, place});
    return found == open_.end() ? nullptr : &found->second.back();
  }

 private:
  using Open = std::map<std::pair<Key, Place>, std::vector<Span>>;

  // Prefers a span of the same track, then one of the same thread, and then the latest.
  Open::iterator find_elsewhere(const Key& key, Place place) {
    auto best = open_.end();
    std::tuple<bool, bool, uint64_t> best_rank{};
    for (auto at = open_.lower_bound({key, {}}); at != open_.end(); ++at) {
      if (at->first.first != key) break;
      const auto [tid, track] = at->first.second;
      const Span& span = at->second.back();
      if (tid != place.first && !span.is_shared) continue;
      const std::tuple rank{track && track == place.second, tid == place.first, span.began};
      if (rank > best_rank) best = at, best_rank = rank;
    }
    return best;
  }

  Open open_;
};

}  // namespace reader
