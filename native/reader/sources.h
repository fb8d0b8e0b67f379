// The three things that can be read.
#pragma once

#include <memory>

#include "chunk.h"
#include "matcher.h"

namespace reader {

std::unique_ptr<Source> open_packed_file(const char* path, Matcher& matcher);

struct SeaFileName {
  const char* path;
  uint32_t domain, tid;
  uint32_t cut;      // A number for the cut's name; 0 before any cut.
  uint32_t events;   // Whether its overlapped tasks are ITT's events.
  uint32_t carried;  // Whether it holds the begins that a ring has overwritten.
};

std::unique_ptr<Source> open_sea_folder(const SeaFileName* files, size_t count, Matcher& matcher);

// What the collector sends to a subscriber, after the header.
class LiveStream : public Source {
 public:
  explicit LiveStream(Matcher& matcher) : matcher_(matcher) {}

  // `bytes` holds whole chunks, and must live until `fill` has returned false.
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
