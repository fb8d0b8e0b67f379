#include "packed_index.h"

#include <set>
#include <utility>

namespace reader {

using namespace packed;

PackedIndex::PackedIndex(const char* path, ScanStatus& status)
    : file(path, status), status_(status) {
  read_header();
  const uint32_t placed = header.chunks_placed;
  // Find the definitions last. Even if the file is growing, they then include every name that the
  // threads' chunks use.
  find_chunks(false);
  if (has_definition_stream_) find_chunks(true);
  // The header is read again, because a ring may have overwritten more in the meantime.
  read_header();
  // The counts wrap around in a ring that runs for long.
  const auto missing = static_cast<int32_t>(placed - header.chunks_evicted - chunks_found_);
  contradicts_header |= missing > 0 && file.size() >= header.size;
  find_ring_start();
  for (auto& [number, chunks] : streams) {
    std::sort(chunks.begin(), chunks.end(), [](const Chunk& one, const Chunk& other) {
      return one.header.sequence < other.header.sequence;
    });
    // The writer filled such a chunk, and began the next, after we had copied it.
    for (size_t index = 0; index + 1 < chunks.size(); ++index) chunks[index].copy.clear();
  }
}

void PackedIndex::read_header() {
  std::string bytes;
  // A read can overlap a change by the writer. Damage gives the same wrong sum every time.
  for (uint64_t previous = 0;;) {
    file.read(0, sizeof header, bytes);
    if (bytes.size() < sizeof header) return;
    header = load<FileHeader>(bytes.data());
    const uint64_t difference = header.checksum ^ checksum_of(header);
    if (!header.checksum || !difference) return;
    if (std::exchange(previous, difference) == difference) break;
  }
  contradicts_header = true;
}

// Returns the number of damaged places.
template <class Visit>
size_t PackedIndex::visit_chunks(Visit visit) {
  size_t damaged = 0;
  constexpr size_t kGapStride = 64 << 10;
  const uint64_t size = file.size();
  std::string bytes;
  uint64_t bytes_offset = 0, gap_start = 0, rechecked = 0;
  bool in_gap = false, in_damage = false;
  for (uint64_t offset = sizeof(FileHeader); offset + sizeof(ChunkHeader) <= size;) {
    if (offset + sizeof(ChunkHeader) > bytes_offset + bytes.size()) {
      file.read(bytes_offset = offset, in_gap ? kGapStride : sizeof(ChunkHeader), bytes);
      if (bytes.size() < sizeof(ChunkHeader)) break;
    }
    const auto found = load<ChunkHeader>(&bytes[offset - bytes_offset]);
    if (!in_gap) gap_start = offset;
    in_gap = !is_chunk(found);
    if (in_gap && found.magic && offset > gap_start && rechecked != gap_start) {
      // These may be the records of a chunk that a writer began just after we had passed its
      // header.
      offset = rechecked = gap_start;
      bytes.clear(), bytes_offset = offset;
      continue;
    }
    if (in_gap) {
      // Keep searching: a killed writer can leave a chunk with no magic number before valid ones.
      if (found.magic && !in_damage) in_damage = ++damaged;
      offset += kChunkAlignment;
      continue;
    }
    in_damage = false;
    visit(offset, found);
    offset += (found.size + kChunkAlignment - 1) / kChunkAlignment * kChunkAlignment;
  }
  return damaged;
}

void PackedIndex::find_chunks(bool definitions) {
  struct Found {
    uint64_t count = 0, newest = 0;
  };
  std::map<uint32_t, Found> counts;
  const size_t damaged = visit_chunks([&](uint64_t offset, const ChunkHeader& found) {
    has_definition_stream_ |= found.stream == kDefinitionStream;
    if ((found.stream == kDefinitionStream) != definitions) return;
    add_chunk(offset, found);
    Found& stream = counts[found.stream];
    stream = {stream.count + 1, std::max(stream.newest, found.sequence)};
  });
  if (!definitions) status_.damaged += damaged;

  // A writer may have begun a chunk in a place that we had passed, and then one that we did find.
  auto has_gap = [](const auto& stream) { return stream.second.count <= stream.second.newest; };
  if (header.evicted_until || std::none_of(counts.begin(), counts.end(), has_gap)) return;
  std::set<uint64_t> known;
  for (const auto& [number, stream] : streams)
    for (const Chunk& chunk : stream) known.insert(chunk.offset);
  visit_chunks([&](uint64_t offset, const ChunkHeader& found) {
    auto stream = counts.find(found.stream);
    if (stream != counts.end() && found.sequence < stream->second.newest && !known.count(offset))
      add_chunk(offset, found);
  });
}

void PackedIndex::add_chunk(uint64_t offset, const ChunkHeader& found) {
  ++chunks_found_;
  Chunk chunk{offset, found, {}};
  if (found.stream != kDefinitionStream) {
    last_time_ = std::max(last_time_, static_cast<int64_t>(found.retired));
    if (!found.retired) {
      std::string bytes;
      if (!read_chunk(chunk, bytes)) return;
      ChunkDecoder decoder;
      for (decoder.start(bytes, header.version); decoder.next();) {
        last_time_ = std::max(last_time_, decoder.record.time);
      }
      chunk.copy = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
    }
  }
  streams[found.stream].push_back(std::move(chunk));
}

void PackedIndex::find_ring_start() {
  int64_t start = bounded(static_cast<int64_t>(header.evicted_until));
  if (header.ring_ns) {
    start = std::max(start, last_time_ - bounded(static_cast<int64_t>(header.ring_ns)));
  }
  if (start > last_time_) {
    // A ring never evicts its newest record, so it must have overwritten the whole file while we
    // were listing the chunks.
    ++status_.overtaken;
    start = 0, header.evicted_until = 0;
  }
  ring_start = std::max(start, bounded(static_cast<int64_t>(header.removed_until)));
  ring_start = std::max<int64_t>(ring_start, 0);
}

bool PackedIndex::read_chunk(const Chunk& chunk, std::string& bytes) const {
  file.read(chunk.offset, chunk.header.size, bytes);
  std::string afterwards;
  file.read(chunk.offset, sizeof(ChunkHeader), afterwards);
  auto same = [&](const std::string& read) {
    return read.size() >= sizeof(ChunkHeader) &&
           !std::memcmp(read.data(), &chunk.header, offsetof(ChunkHeader, retired));
  };
  return same(bytes) && same(afterwards);
}

}  // namespace reader
