// The bytes that an encoder has written.
#pragma once

#include <cstring>
#include <string_view>
#include <vector>

namespace reader {

// An encoder appends a few bytes at a time. std::string would make a call for each of those.
class Output {
 public:
  void put(char byte) { *room(1) = byte, ++size_; }
  void put(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(room(bytes.size()), bytes.data(), bytes.size());
    size_ += bytes.size();
  }

  // Returns where the next `count` bytes go. `end_at` then says how far they really reach.
  char* room(size_t count) {
    if (storage_.size() - size_ < count) grow(count);
    return storage_.data() + size_;
  }
  void end_at(const char* end) { size_ = static_cast<size_t>(end - storage_.data()); }

  char* data() { return storage_.data(); }
  size_t size() const { return size_; }
  void clear() { size_ = 0; }

 private:
  [[gnu::noinline]] void grow(size_t count) { storage_.resize(2 * size_ + count); }

  std::vector<char> storage_;
  size_t size_ = 0;
};

}  // namespace reader
