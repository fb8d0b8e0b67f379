// Decodes one stream of the packed format, a chunk at a time.
#pragma once

#include <string_view>

#include "rows.h"

namespace reader {

class ChunkDecoder {
 public:
  // `chunk` starts with its header, and must outlive the decoding. `version` is its file's.
  void start(std::string_view chunk, uint32_t version);
  // Fills `record` and `data`. Returns false at the chunk's end, or at a damaged record.
  bool next();
  // Whether `next` stopped because of damage, and not at the chunk's end.
  bool damaged() const;

  Record record;
  std::string_view data;

 private:
  bool read_record();
  bool read_long(uint32_t word);
  bool join_pieces();
  // These two are in chunk_forms.cpp.
  bool read_form(uint32_t word);
  bool skip_gaps();

  packed::ChunkHeader header_{};
  std::string_view rest_;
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
