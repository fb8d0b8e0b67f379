// A hash table of items that are never freed. Finding an item by its text takes no lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

namespace collector {

template <class Item>
class InternTable {
 public:
  Item* find(std::string_view text) const {
    const Slots* slots = slots_.load(std::memory_order_acquire);
    if (!slots) return nullptr;
    size_t hash = hash_of(text);
    for (size_t at = hash;; ++at) {
      const Slot& slot = slots->at(at);
      Item* item = slot.item.load(std::memory_order_acquire);
      if (!item || (slot.hash == hash && item->text == text)) return item;
    }
  }

  // The caller must hold the Lock for these two.
  void insert(Item* item) {
    Slots* slots = slots_.load(std::memory_order_relaxed);
    if (!slots || 2 * count_ > slots->size) slots = grow(slots);
    slots->place(hash_of(item->text), item);
    ++count_;
  }
  size_t size() const { return count_; }

 private:
  struct Slot {
    size_t hash = 0;
    std::atomic<Item*> item{nullptr};
  };

  struct Slots {
    size_t size;
    Slot* row;
    // The table that this one replaced. It is never freed, because another thread may still be
    // searching it.
    const Slots* smaller;

    Slot& at(size_t index) const { return row[index & (size - 1)]; }

    void place(size_t hash, Item* item) {
      size_t index = hash;
      while (at(index).item.load(std::memory_order_relaxed)) ++index;
      at(index).hash = hash;
      at(index).item.store(item, std::memory_order_release);
    }
  };

  static size_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

  Slots* grow(const Slots* old) {
    size_t size = old ? 2 * old->size : 256;
    auto* slots = new Slots{size, new Slot[size], old};
    for (size_t index = 0; old && index < old->size; ++index)
      if (Item* item = old->at(index).item.load(std::memory_order_relaxed))
        slots->place(old->at(index).hash, item);
    slots_.store(slots, std::memory_order_release);
    return slots;
  }

  std::atomic<Slots*> slots_{nullptr};
  size_t count_ = 0;
};

}  // namespace collector
