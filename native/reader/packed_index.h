// Lists the chunks of one packed file, which may be growing, cut short, or being overwritten by a
// ring.
#pragma once

#include <map>

#include "chunk.h"
#include "file.h"

namespace reader {

struct Chunk {
  uint64_t offset;
  packed::ChunkHeader header;
  // A chunk that is still being written is copied while it is listed. Records that are added later
  // could depend on chunks that the list lacks.
  std::string copy;
};

class PackedIndex {
 public:
  PackedIndex(const char* path, ScanStatus& status);

  // Returns false if a ring has overwritten the chunk, before or during the read.
  bool read_chunk(const Chunk& chunk, std::string& bytes) const;

  const File file;
  packed::FileHeader header{};
  // Each stream's chunks, in their order.
  std::map<uint32_t, std::vector<Chunk>> streams;
  // The time from which a ring has kept everything. It may lie before the first record.
  int64_t ring_start = 0;
  // The header counts more chunks than were found, or its checksum is wrong.
  bool contradicts_header = false;

 private:
  void read_header();
  void find_chunks(bool definitions);
  template <class Visit>
  size_t visit_chunks(Visit visit);
  void add_chunk(uint64_t offset, const packed::ChunkHeader& found);
  void find_ring_start();

  ScanStatus& status_;
  uint32_t chunks_found_ = 0;
  bool has_definition_stream_ = false;
  int64_t last_time_ = 0;
};

}  // namespace reader
