// The schemas or counters that clients have registered, by their domain and id.
#pragma once

#include <string>

#include "base/lock.h"
#include "base/number_tables.h"
#include "core/warnings.h"
#include "nvtx_abi.h"

namespace collector::from_nvtx {

template <class Item>
class Registrations {
 public:
  Item* find(const Domain* domain, uint64_t id) const { return table_.find(domain->index, id); }

  // Returns the id, which is `chosen` unless that is 0. If the id is in use, the earlier item
  // stays, because each library that shares a domain registers the same ones. Returns 0 after a
  // warning.
  uint64_t add(const Domain* domain, uint64_t chosen, Item&& item, const std::string& what) {
    if (chosen && (chosen < nvtx::kFirstChosenId || chosen >= nvtx::kFirstGivenId))
      return warn("NVTX " + what + " whose ids are out of range were left out"), 0;
    Lock lock;
    if (chosen && find(domain, chosen)) return chosen;
    if (table_.size() >= kMost)
      return warn("more than 65,536 NVTX " + what + " were registered; the rest are left out"), 0;
    const uint64_t id = chosen ? chosen : nvtx::kFirstGivenId + table_.size();
    table_.add(domain->index, id, std::move(item));
    return id;
  }

 private:
  static constexpr size_t kMost = 65'536;
  PairTable<Item> table_;
};

}  // namespace collector::from_nvtx
