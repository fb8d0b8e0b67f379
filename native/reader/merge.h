// Merges streams of records by time.
#pragma once

#include <algorithm>
#include <vector>

namespace reader {

// A heap of cursors, ordered by `Cursor::key()`. Only the first cursor's key may change, and
// `update` must be called when it has.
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

  // Moves the first cursor to its new place in the order or, unless `keep` is set, removes it.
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
