// Reads with pread. A mapping would raise SIGBUS if the file shrank under it.
#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "rows.h"

namespace reader {

template <typename T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

class File {
 public:
  // Failures are noted in `status`, and read as the end of the file.
  File(const std::string& path, ScanStatus& status);
  File(const File&) = delete;
  ~File();

  uint64_t size() const;
  // Leaves in `bytes` as much as there is of this range.
  void read(uint64_t offset, size_t size, std::string& bytes) const;

 private:
  ScanStatus& status_;
  const int descriptor_;
};

}  // namespace reader
