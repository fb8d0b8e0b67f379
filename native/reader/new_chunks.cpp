#include "new_chunks.h"

#include <utility>

#include "chunk.h"

namespace reader {

using namespace packed;

namespace {

uint64_t aligned_size(const ChunkHeader& chunk) {
  return (uint64_t{chunk.size} + kChunkAlignment - 1) / kChunkAlignment * kChunkAlignment;
}

// A killed writer can leave a chunk with no magic number before valid ones.
void search_past_gap(const File& file, uint64_t from, uint64_t to, const NewChunks::Visit& visit) {
  std::string bytes;
  file.read(from, to - from, bytes);
  for (size_t at = 0; at + sizeof(ChunkHeader) <= bytes.size();) {
    const auto found = load<ChunkHeader>(&bytes[at]);
    if (is_chunk(found)) visit(from + at, found);
    at += is_chunk(found) ? aligned_size(found) : kChunkAlignment;
  }
}

}  // namespace

int64_t NewChunks::find(const File& file, const FileHeader& header, const Visit& visit) {
  const uint64_t block_size = std::clamp<uint64_t>(header.block_size, 8 << 10, 16 << 20);
  const bool is_first = !next_block_;
  // Nothing says which blocks a ring has reused.
  if (header.evicted_until) frontiers_.clear(), next_block_ = 0;
  for (const uint64_t size = file.size(); next_block_ < size; next_block_ += block_size)
    frontiers_.push_back(std::max<uint64_t>(next_block_, sizeof header));

  int64_t damaged = 0;
  std::string bytes;
  for (uint64_t offset : std::exchange(frontiers_, {})) {
    const uint64_t end = (offset / block_size + 1) * block_size;
    ChunkHeader found{};
    for (; offset < end; offset += aligned_size(found)) {
      file.read(offset, sizeof found, bytes);
      found = bytes.size() == sizeof found ? load<ChunkHeader>(bytes.data()) : ChunkHeader{};
      if (!is_chunk(found)) break;
      visit(offset, found);
    }
    if (offset >= end) continue;
    if (is_first) search_past_gap(file, offset, end, visit);
    // In a ring, this may be a record of a chunk that has just taken the place of smaller ones.
    if (found.magic && !header.evicted_until) {
      ++damaged;
    } else {
      frontiers_.push_back(offset);
    }
  }
  return damaged;
}

}  // namespace reader
