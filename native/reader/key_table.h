// Gives each distinct string of bytes a number, counting from 0. A key takes its own bytes and 8 to
// 20 more, which is a fraction of what it takes in a dict or an unordered_map.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace reader {

class KeyTable {
 public:
  // `width` is the size of every key, or 0 if their sizes differ.
  explicit KeyTable(size_t width) : width_(width) {}

  size_t width() const { return width_; }
  size_t size() const { return count_; }
  // Returns the key's number. A new key gets the next one.
  uint32_t add(std::string_view key);
  // Returns the key's number, or -1.
  int64_t find(std::string_view key) const { return int64_t{slots_[slot_of(key)]} - 1; }
  std::string_view key(size_t number) const;
  const std::string& bytes() const { return bytes_; }
  const std::vector<uint64_t>& ends() const { return ends_; }

 private:
  size_t slot_of(std::string_view key) const;
  void grow();

  size_t width_, count_ = 0;
  std::string bytes_;
  std::vector<uint64_t> ends_;  // Where each key ends in `bytes_`, unless they have one width.
  // A hash table with linear probing. A slot holds a key's number plus 1, or 0 if it is free.
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(16);
};

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace reader
