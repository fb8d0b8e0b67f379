// Merges streams of records by time.
#pragma once

#include <algorithm>
#include <vector>

namespace reader {

// `Cursor::key()` orders the cursors. It may change only for the first, before `update`.
template <typename Cursor>
class Merge {
 public:
  bool empty() const { return heap_.empty(); }
  Cursor& first() { return *heap_.front(); }

  void add(Cursor& cursor) {
    heap_.push_back(&cursor);
    std::push_heap(heap_.begin(), heap_.end(),
                   [](Cursor* one, Cursor* other) { return other->key() < one->key(); });
  }

  // Puts the first cursor in its new place, or drops it.
  void update(bool keep) {
    if (!keep) {
      heap_.front() = heap_.back();
      heap_.pop_back();
    }
    for (size_t at = 0, child; (child = 2 * at + 1) < heap_.size(); at = child) {
      if (child + 1 < heap_.size() && heap_[child + 1]->key() < heap_[child]->key()) ++child;
      if (!(heap_[child]->key() < heap_[at]->key())) break;
      std::swap(heap_[at], heap_[child]);
    }
  }

 private:
  std::vector<Cursor*> heap_;
};

}  // namespace reader
