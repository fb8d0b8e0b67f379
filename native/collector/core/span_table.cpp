#include "core/span_table.h"

#include <utility>

namespace collector {

void SpanTable::evict_for(const SpanKey& key) {
  Link& bucket = bucket_of(key);
  for (Link* link = bucket.newer; link != &bucket; link = link->newer)
    if (Entry& entry = entry_at<InBucket>(link); entry.key.matches(key)) return remove(entry);
  remove(entry_at<InTable>(all_.older));
}

void SpanTable::grow() {
  size_t count = 4 * (bucket_mask_ + 1);
  Link* old = std::exchange(buckets_, new Link[count]);
  if (old != &first_bucket_) delete[] old;
  bucket_mask_ = count - 1;
  for_oldest(size(), [&](Entry& entry) { entry.InBucket::append_to(bucket_of(entry.key)); });
}

}  // namespace collector
