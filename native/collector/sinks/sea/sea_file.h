// One .sea file, and the records in it.
#pragma once

#include <optional>
#include <string>

#include "base/disk.h"
#include "core/event.h"
#include "sea_format.h"

namespace collector::sea {

struct Record : SeaFormat {
  // Its file.
  const Domain* domain = nullptr;
  uint32_t tid = 0;

  Type type = kMarker;
  uint64_t time = 0;
  Id id, parent;
  const Name* name = nullptr;
  const Track* track = nullptr;
  std::optional<std::string> data;
  std::optional<double> value;
  uint64_t function = 0;
};

// Appends values as they lie in memory.
template <class... Values>
void put(std::string& bytes, Values... values) {
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

// A track's made-up tid, and its group's pid; 0 for the real process.
inline int64_t track_tid(const Track& track) { return -int64_t{track.index}; }
int64_t track_pid(const Track& track);

// Holds no descriptor, so many threads and domains cannot use up the host's.
class File {
 public:
  // Appends to what is there.
  explicit File(std::string path);
  ~File() { trim(); }
  File(const File&) = delete;

  // On failure errno has the reason.
  bool append(const Record& record);

  // Cuts off the zeros that were reserved. It can still be appended to.
  void trim();

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }
  bool is_mapped() const { return window_.has_value(); }

 private:
  bool make_room(size_t needed);

  std::string path_;
  std::optional<Mapping> window_;
  uint64_t window_offset_ = 0;
  uint64_t size_ = 0;
  std::string encoded_;
};

}  // namespace collector::sea
