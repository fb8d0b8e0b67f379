#include "sinks/packed/changing_header.h"

#include <algorithm>
#include <cstring>

namespace collector {

packed::FileHeader ChangingHeader::copy() const {
  std::lock_guard guard(mutex_);
  return *current_;
}

void ChangingHeader::move_to(char* place) {
  std::lock_guard guard(mutex_);
  current_ = &(*reinterpret_cast<packed::FileHeader*>(place) = early_);
  change([](packed::FileHeader&) {});
}

void ChangingHeader::note(const std::string& message, bool may_use_last_bytes) {
  std::string line = message.substr(0, 512);
  std::replace(line.begin(), line.end(), '\n', ' ');
  std::lock_guard guard(mutex_);
  auto& notes = current_->notes;
  size_t room = sizeof notes - (may_use_last_bytes ? 0 : 256);
  size_t used = strnlen(notes, sizeof notes);
  if (used + 2 >= room) return;
  notes[used + line.copy(notes + used, room - used - 2)] = '\n';
}

void ChangingHeader::raise_size(uint64_t size) {
  std::lock_guard guard(mutex_);
  uint64_t& stored = current_->size;
  stored = std::max(stored, size);
}

void ChangingHeader::count_dropped() {
  std::lock_guard guard(mutex_);
  ++current_->dropped;
}

void ChangingHeader::count_chunks(uint32_t packed::FileHeader::* field, uint32_t chunks) {
  std::lock_guard guard(mutex_);
  if (has_checks()) current_->*field += chunks;
}

}  // namespace collector
