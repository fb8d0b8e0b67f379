// The sources of records: a packed file, a SEA folder, a pack and a live stream.
#pragma once

#include <memory>
#include <utility>

#include "chunk.h"
#include "matcher.h"

namespace reader {

// `job_start` is where the window of the whole job's ring starts, on this file's clock, or 0.
std::unique_ptr<Source> open_packed_file(const char* path, int64_t job_start, Matcher& matcher);

// Each time that it has been read to its end, it begins again with what the file has gained.
std::unique_ptr<Source> follow_packed_file(const char* path, Matcher& matcher);

// A span's begin is stale if a ring may have evicted its end, or if it is a repeat of a begin that
// is still in the file.
inline bool is_stale_begin(const Record& begin, uint64_t evicted_until) {
  return static_cast<uint64_t>(begin.time) < evicted_until ||
         (begin.fields.flags & packed::kCarried && begin.fields.began > evicted_until);
}

// Remembers the indexes of names that the matcher has had. A ring repeats them in every chunk.
class RecentNames {
 public:
  bool repeats(const Record& record) {
    const uint64_t index = record.fields.index;
    return record.is(packed::Kind::kName) &&
           std::exchange(indexes_[index % std::size(indexes_)], index) == index;
  }

 private:
  uint64_t indexes_[4096] = {};
};

std::unique_ptr<Source> open_sea_folder(const SeaFileName* files, size_t count, Matcher& matcher);

// It is fed one uncompressed block at a time.
std::unique_ptr<Source> open_pack(int64_t ring_start, Matcher& matcher);

// Decodes the chunks that the collector queues for a subscriber. Python has read the header.
class LiveStream : public Source {
 public:
  explicit LiveStream(Matcher& matcher) : matcher_(matcher) {}

  // `bytes` holds whole chunks.
  void feed(std::string_view bytes) override { rest_ = bytes; }
  bool fill() override;

 private:
  struct Stream {
    ChunkDecoder decoder;
    uint64_t next_sequence = 0;
  };

  Matcher& matcher_;
  std::string_view rest_;
  std::unordered_map<uint32_t, Stream> streams_;
};

}  // namespace reader
