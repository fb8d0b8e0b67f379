// Reads files with pread. With mmap, the process would get SIGBUS if a file shrank meanwhile.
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
  // A failure is noted in `status`, and then looks like the end of the file.
  File(const std::string& path, ScanStatus& status);
  File(const File&) = delete;
  ~File();

  uint64_t size() const;
  // Sets `bytes` to this range of the file, or to as much of it as exists.
  void read(uint64_t offset, size_t size, std::string& bytes) const;

 private:
  ScanStatus& status_;
  const int descriptor_;
};

}  // namespace reader
