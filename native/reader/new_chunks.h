// Finds the chunks that a packed file has gained, without going through those that it had before.
#pragma once

#include <functional>
#include <vector>

#include "file.h"

namespace reader {

class NewChunks {
 public:
  using Visit = std::function<void(uint64_t offset, const packed::ChunkHeader&)>;

  // Visits each new chunk, and perhaps some that it has visited before. Returns the number of
  // damaged places that it has met.
  int64_t find(const File& file, const packed::FileHeader& header, const Visit& visit);

 private:
  // For each block that is not full, the offset at which its next chunk would begin.
  std::vector<uint64_t> frontiers_;
  uint64_t next_block_ = 0;
};

}  // namespace reader
