#include "key_table.h"

#include <new>

namespace reader {
namespace {

// The buffers that a growing one leaves behind in malloc's heap go on taking memory. So skip to a
// size that malloc always maps separately. The part that is not written to takes none.
template <typename Buffer>
void make_room(Buffer& buffer) {
  constexpr size_t kLarge = 256 << 10, kMappedSeparately = 33 << 20, kItem = sizeof buffer[0];
  if (buffer.size() * kItem > kLarge && buffer.capacity() < kMappedSeparately / kItem) {
    buffer.reserve(kMappedSeparately / kItem);
  }
}

}  // namespace

uint32_t KeyTable::add(std::string_view key) {
  if (2 * count_ >= slots_.size()) grow();
  uint32_t& slot = slots_[slot_of(key)];
  if (!slot) {
    make_room(bytes_), make_room(ends_);
    bytes_ += key;
    if (!width_) ends_.push_back(bytes_.size());
    slot = static_cast<uint32_t>(++count_);
  }
  return slot - 1;
}

std::string_view KeyTable::key(size_t number) const {
  if (width_) return {&bytes_[number * width_], width_};
  const size_t start = number ? ends_[number - 1] : 0;
  return {&bytes_[start], ends_[number] - start};
}

size_t KeyTable::slot_of(std::string_view wanted) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string_view>()(wanted) & mask;
  while (slots_[slot] && key(slots_[slot] - 1) != wanted) slot = (slot + 1) & mask;
  return slot;
}

void KeyTable::grow() {
  if (count_ > INT32_MAX) throw std::bad_alloc();
  slots_.assign(2 * slots_.size(), 0);
  for (uint32_t number = 0; number < count_; ++number) slots_[slot_of(key(number))] = number + 1;
}

}  // namespace reader
