// A hash table of open spans, which also keeps them in the order of their begins. It reuses the
// memory of those that have ended. The caller does the locking.
#pragma once

#include <atomic>

#include "core/event.h"

namespace collector {

// What an end or an argument gives to find its span. Several open spans may have the same key.
struct SpanKey {
  // The types of span that match, with one bit for each.
  uint32_t types;
  const Domain* domain;
  Id id;

  uint64_t hash() const { return Id(id.d1 + domain->index, id.d2).hash(); }
  bool matches(const SpanKey& other) const {
    return types & other.types && domain == other.domain && id == other.id;
  }
};

class SpanTable {
  // A place in a circular list. Each list has one Link that is not a span, and stands for its ends.
  struct Link {
    Link() = default;
    Link(const Link&) = delete;

    void append_to(Link& list) {
      older = list.older, newer = &list;
      older->newer = list.older = this;
    }
    void leave() { older->newer = newer, newer->older = older; }

    Link *older = this, *newer = this;
  };
  struct InBucket : Link {};
  struct InTable : Link {};

 public:
  struct Entry : InBucket, InTable {
    SpanKey key;
    Span span;
  };

  // This is the only method that may be called without the lock.
  size_t size() const { return size_.load(std::memory_order_relaxed); }

  // Returns whether `add` would use memory that the table has already.
  bool has_spare() const { return spare_count_; }

  // The span must have begun later than all the others.
  void add(const SpanKey& key, const Span& span) {
    if (size() > bucket_mask_) grow();
    Entry& entry = spare_count_ ? take_spare() : *new Entry;
    entry.key = key;
    entry.span = span;
    entry.InBucket::append_to(bucket_of(key));
    entry.InTable::append_to(all_);
    size_.store(size() + 1, std::memory_order_relaxed);
  }

  void remove(Entry& entry) {
    entry.InBucket::leave();
    entry.InTable::leave();
    size_.store(size() - 1, std::memory_order_relaxed);
    if (spare_count_ == kMaxSpares) return delete &entry;
    entry.InTable::append_to(spares_);
    ++spare_count_;
  }

  // Returns the latest span that has this key, did not begin before `since`, and is accepted.
  template <class Accept>
  Entry* latest(const SpanKey& key, uint64_t since, Accept accept) {
    Link& bucket = bucket_of(key);
    for (Link* link = bucket.older; link != &bucket; link = link->older) {
      Entry& entry = entry_at<InBucket>(link);
      if (entry.span.began < since) break;
      if (entry.key.matches(key) && accept(entry.span)) return &entry;
    }
    return nullptr;
  }

  // Removes the oldest span with this key or, if there is none, the latest of all. The table must
  // not be empty.
  void evict_for(const SpanKey& key);

  // Visits the `most` oldest spans, oldest first.
  template <class Visit>
  void for_oldest(size_t most, Visit visit) {
    for (Link* link = all_.newer; link != &all_ && most--; link = link->newer)
      visit(entry_at<InTable>(link));
  }

 private:
  static constexpr size_t kMaxSpares = 16'384;

  template <class List>
  static Entry& entry_at(Link* link) {
    return static_cast<Entry&>(static_cast<List&>(*link));
  }

  Link& bucket_of(const SpanKey& key) { return buckets_[key.hash() & bucket_mask_]; }

  Entry& take_spare() {
    Entry& entry = entry_at<InTable>(spares_.older);
    entry.InTable::leave();
    --spare_count_;
    return entry;
  }

  void grow();

  std::atomic<size_t> size_{0};
  Link all_, spares_, first_bucket_;
  Link* buckets_ = &first_bucket_;
  // One less than the number of buckets, which is a power of two.
  size_t bucket_mask_ = 0;
  size_t spare_count_ = 0;
};

}  // namespace collector
