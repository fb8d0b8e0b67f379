// Tables that find items by numbers. As in InternTable, nothing is ever freed, finding takes no
// lock, and whoever adds must hold the Lock.
#pragma once

#include <array>

#include "base/intern_table.h"

namespace collector {

// For numbers that count up from 0. Any other number finds nothing.
template <class Item>
class IndexTable {
 public:
  Item* find(uint64_t index) const {
    if (index >= kPages * kPageSize) return nullptr;
    const Page* page = pages_[index / kPageSize].load(std::memory_order_acquire);
    return page ? (*page)[index % kPageSize].load(std::memory_order_acquire) : nullptr;
  }

  // Returns false if the index is too large.
  bool set(uint64_t index, Item* item) {
    if (index >= kPages * kPageSize) return false;
    std::atomic<Page*>& page = pages_[index / kPageSize];
    if (!page) page = new Page{};
    (*page)[index % kPageSize] = item;
    return true;
  }

 private:
  static constexpr size_t kPages = 4096, kPageSize = 4096;
  using Page = std::array<std::atomic<Item*>, kPageSize>;
  std::atomic<Page*> pages_[kPages] = {};
};

// For any pair of numbers.
template <class Value>
class PairTable {
 public:
  Value* find(uint64_t first, uint64_t second) const {
    Item* item = table_.find(bytes_of({first, second}));
    return item ? &item->value : nullptr;
  }

  // Returns the pair's value, which is made from `arguments` unless there already is one.
  template <class... Arguments>
  Value& add(uint64_t first, uint64_t second, Arguments&&... arguments) {
    if (Value* known = find(first, second)) return *known;
    auto* item = new Item{{first, second}, Value(std::forward<Arguments>(arguments)...)};
    table_.insert(item);
    return item->value;
  }

  size_t size() const { return table_.size(); }

 private:
  using Key = std::array<uint64_t, 2>;
  static std::string_view bytes_of(const Key& key) {
    return {reinterpret_cast<const char*>(key.data()), sizeof key};
  }

  struct Item {
    Key key;
    Value value;
    std::string_view text = bytes_of(key);
  };
  InternTable<Item> table_;
};

}  // namespace collector
