// The three sources of records: a packed file, a SEA folder and a live stream.
#pragma once

#include <memory>

#include "chunk.h"
#include "matcher.h"

namespace reader {

// `job_start` is where the window of the whole job's ring starts, on this file's clock, or 0.
std::unique_ptr<Source> open_packed_file(const char* path, int64_t job_start, Matcher& matcher);

std::unique_ptr<Source> open_sea_folder(const SeaFileName* files, size_t count, Matcher& matcher);

// Decodes the chunks that the collector queues for a subscriber. Python has read the header.
class LiveStream : public Source {
 public:
  explicit LiveStream(Matcher& matcher) : matcher_(matcher) {}

  // `bytes` holds whole chunks, and must stay in memory until `fill` has returned false.
  void feed(std::string_view bytes) { rest_ = bytes; }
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
