// Decodes one stream of the packed format, a chunk at a time.
#pragma once

#include <string_view>

#include "rows.h"

namespace reader {

// Where a record starts in its chunk, and the time of the record before it.
struct ChunkPlace {
  size_t offset;
  int64_t time;
};

class ChunkDecoder {
 public:
  // `chunk` starts with its header, and must outlive the decoding. `version` is its file's.
  void start(std::string_view chunk, uint32_t version);
  // Fills `record` and `data`. Returns false at the chunk's end, or at a damaged record.
  bool next();
  // Whether `next` stopped because of damage, and not at the chunk's end.
  bool damaged() const;

  // These are for reading only some of the records.
  std::string_view chunk() const { return chunk_; }
  ChunkPlace place() const { return {chunk_.size() - rest_.size(), record.time}; }
  void seek(ChunkPlace place) { rest_ = chunk_.substr(place.offset), record.time = place.time; }
  // Like `next`, but gives the pieces of long data one by one.
  bool read_record();
  // Like `next`, but for this one record. Returns false for a piece, which it remembers.
  bool read_at(ChunkPlace place);

  Record record;
  std::string_view data;

 private:
  bool read_long(uint32_t word);
  bool join_pieces();
  // These two are in chunk_forms.cpp.
  bool read_form(uint32_t word);
  bool skip_gaps();

  packed::ChunkHeader header_{};
  std::string_view chunk_, rest_;
  std::string pieces_;
  // The data of a short record that holds one number.
  uint64_t number_ = 0;
  bool has_forms_ = false;
  // Whether `record.fields` needs clearing. Doing that for every plain task would be slow.
  bool has_long_fields_ = false;
};

bool is_chunk(const packed::ChunkHeader& header);

// Returns whether the chunk has a seal that does not match its bytes.
bool breaks_seal(std::string_view chunk, uint32_t version);

}  // namespace reader
