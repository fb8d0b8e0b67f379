// One .sea file, and the records in it.
#pragma once

#include <optional>
#include <string>

#include "base/disk.h"
#include "core/event.h"
#include "sea_format.h"

namespace collector::sea {

// The converter takes each counter and marker in the directory "Memory" for a count of heap blocks.
// That domain's other counters and markers get a second directory, through this stand-in.
inline const Domain kRestOfMemory{{}, "Memory", 0};

struct Record : SeaFormat {
  // These two decide which file the record goes into.
  const Domain* domain = nullptr;
  uint32_t tid = 0;

  Type type = kMarker;
  uint64_t time = 0;
  Id id, parent;
  const Name* name = nullptr;
  const Track* track = nullptr;
  std::optional<std::string> data;
  std::optional<double> value;
  // It is written as a name, because the converter stops on the address of a library's function.
  uint64_t function = 0;
};

// Appends the values' bytes as they are laid out in memory.
template <class... Values>
void put(std::string& bytes, Values... values) {
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

// SEA shows a track as a thread and its group as a process, with made-up negative ids. A track with
// no group belongs to the real process, and its track_pid is 0.
inline int64_t track_tid(const Track& track) { return -int64_t{track.index}; }
int64_t track_pid(const Track& track);

// A File keeps no descriptor open, so that many threads and domains cannot use up the host's.
class File {
 public:
  // If the file exists, new records are appended to it.
  explicit File(std::string path);
  ~File() { trim(); }
  File(const File&) = delete;

  // On failure errno has the reason.
  bool append(const Record& record);

  // Cuts off the zeros that were reserved at the end of the file. Records can still be appended
  // later.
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
