// Reads one process's packed file, which may be growing, cut short, or being overwritten by a ring.
#include <set>

#include "file.h"
#include "merge.h"
#include "sources.h"

namespace reader {
namespace {

using namespace packed;

struct Chunk {
  uint64_t offset;
  ChunkHeader header;
  // A chunk that is still being written is copied at the start of the scan. Records that are added
  // later could use names whose definitions the scan has not seen.
  std::string copy;
};

struct Stream {
  std::vector<Chunk> chunks;
  size_t next_chunk = 0;
  std::string bytes;
  ChunkDecoder decoder;
  bool has_record = false;

  // Between chunks, the key is the time of the next one, which is not loaded until the merge gets
  // there. So threads that have finished, or have not started yet, take no buffer.
  std::pair<int64_t, int> key() const {
    if (!has_record) return {static_cast<int64_t>(chunks[next_chunk].header.time), 0};
    // At equal times a span's begin goes first, since another thread's record may refer to it.
    return {decoder.record.time, decoder.record.is(Kind::kSpanBegin) ? 0 : 1};
  }
};

class PackedFile : public Source {
 public:
  PackedFile(const char* path, Matcher& matcher);
  bool fill() override;

 private:
  void read_header();
  void find_chunks(bool definitions);
  template <class Visit>
  size_t visit_chunks(Visit visit);
  void add_chunk(uint64_t offset, const ChunkHeader& header);
  void find_ring_start();
  bool read_chunk(const Chunk& chunk, std::string& bytes);
  void load_next_chunk(Stream& stream);
  bool is_stale_span(const Record& record) const;
  bool step(Stream& stream);
  bool is_ring() const { return header_.ring_ns || header_.evicted_until; }

  Matcher& matcher_;
  ScanStatus& status_;
  const File file_;
  FileHeader header_{};
  std::map<uint32_t, Stream> streams_;
  Stream* definitions_ = nullptr;
  Merge<Stream> threads_;
  int64_t last_time_ = 0;
};

PackedFile::PackedFile(const char* path, Matcher& matcher)
    : matcher_(matcher), status_(matcher.status), file_(path, status_) {
  read_header();
  // Find the definitions last. Even if the file is growing, they then include every name that the
  // threads' chunks use.
  find_chunks(false);
  find_chunks(true);
  // The header is read again, because a ring may have overwritten more in the meantime.
  read_header();
  find_ring_start();

  for (auto& [number, stream] : streams_) {
    auto& chunks = stream.chunks;
    auto evicted = [&](const Chunk& chunk) {
      return chunk.header.retired && chunk.header.retired <= header_.evicted_until;
    };
    if (number != kDefinitionStream) {
      chunks.erase(std::remove_if(chunks.begin(), chunks.end(), evicted), chunks.end());
    }
    std::sort(chunks.begin(), chunks.end(), [](const Chunk& one, const Chunk& other) {
      return one.header.sequence < other.header.sequence;
    });
    if (chunks.empty()) continue;
    // The writer filled such a chunk, and began the next, after we had copied it.
    for (size_t index = 0; index + 1 < chunks.size(); ++index) chunks[index].copy.clear();
    if (chunks[0].header.sequence && !header_.evicted_until) ++status_.damaged;
    if (number == kDefinitionStream) {
      definitions_ = &stream;
    } else {
      threads_.add(stream);
    }
  }
}

void PackedFile::read_header() {
  std::string bytes;
  file_.read(0, sizeof header_, bytes);
  if (bytes.size() == sizeof header_) header_ = load<FileHeader>(bytes.data());
}

// Returns the number of damaged places.
template <class Visit>
size_t PackedFile::visit_chunks(Visit visit) {
  size_t damaged = 0;
  constexpr size_t kGapStride = 64 << 10;
  const uint64_t size = file_.size();
  std::string bytes;
  uint64_t bytes_offset = 0, gap_start = 0, rechecked = 0;
  bool in_gap = false, in_damage = false;
  for (uint64_t offset = sizeof(FileHeader); offset + sizeof(ChunkHeader) <= size;) {
    if (offset + sizeof(ChunkHeader) > bytes_offset + bytes.size()) {
      file_.read(bytes_offset = offset, in_gap ? kGapStride : sizeof(ChunkHeader), bytes);
      if (bytes.size() < sizeof(ChunkHeader)) break;
    }
    const auto header = load<ChunkHeader>(&bytes[offset - bytes_offset]);
    if (!in_gap) gap_start = offset;
    in_gap = !is_chunk(header);
    if (in_gap && header.magic && offset > gap_start && rechecked != gap_start) {
      // These may be the records of a chunk that a writer began just after we had passed its
      // header.
      offset = rechecked = gap_start;
      bytes.clear(), bytes_offset = offset;
      continue;
    }
    if (in_gap) {
      // Keep searching: a killed writer can leave a chunk with no magic number before valid ones.
      if (header.magic && !in_damage) in_damage = ++damaged;
      offset += kChunkAlignment;
      continue;
    }
    in_damage = false;
    visit(offset, header);
    offset += (header.size + kChunkAlignment - 1) / kChunkAlignment * kChunkAlignment;
  }
  return damaged;
}

void PackedFile::find_chunks(bool definitions) {
  struct Found {
    uint64_t count = 0, newest = 0;
  };
  std::map<uint32_t, Found> found;
  const size_t damaged = visit_chunks([&](uint64_t offset, const ChunkHeader& header) {
    if ((header.stream == kDefinitionStream) != definitions) return;
    add_chunk(offset, header);
    Found& stream = found[header.stream];
    stream = {stream.count + 1, std::max(stream.newest, header.sequence)};
  });
  if (!definitions) status_.damaged += damaged;

  // A writer may have begun a chunk in a place that we had passed, and then one that we did find.
  auto has_gap = [](const auto& stream) { return stream.second.count <= stream.second.newest; };
  if (header_.evicted_until || std::none_of(found.begin(), found.end(), has_gap)) return;
  std::set<uint64_t> known;
  for (const auto& [number, stream] : streams_)
    for (const Chunk& chunk : stream.chunks) known.insert(chunk.offset);
  visit_chunks([&](uint64_t offset, const ChunkHeader& header) {
    auto stream = found.find(header.stream);
    if (stream != found.end() && header.sequence < stream->second.newest && !known.count(offset))
      add_chunk(offset, header);
  });
}

void PackedFile::add_chunk(uint64_t offset, const ChunkHeader& header) {
  Chunk chunk{offset, header, {}};
  if (header.stream != kDefinitionStream) {
    last_time_ = std::max(last_time_, static_cast<int64_t>(header.retired));
    if (!header.retired) {
      std::string bytes;
      if (!read_chunk(chunk, bytes)) return;
      ChunkDecoder decoder;
      for (decoder.start(bytes, header_.version); decoder.next();) {
        last_time_ = std::max(last_time_, decoder.record.time);
      }
      chunk.copy = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
    }
  }
  streams_[header.stream].chunks.push_back(std::move(chunk));
}

void PackedFile::find_ring_start() {
  int64_t start = bounded(static_cast<int64_t>(header_.evicted_until));
  if (header_.ring_ns) {
    start = std::max(start, last_time_ - bounded(static_cast<int64_t>(header_.ring_ns)));
  }
  if (start > last_time_) {
    // A ring never evicts its newest record, so it must have overwritten the whole file while we
    // were listing the chunks.
    ++status_.overtaken;
    start = 0, header_.evicted_until = 0;
  }
  if (header_.evicted_until || start > static_cast<int64_t>(header_.monotonic_ns)) {
    status_.ring_start = std::max<int64_t>(start, 0);
  }
}

// Returns false if a ring has overwritten the chunk, before or during the read.
bool PackedFile::read_chunk(const Chunk& chunk, std::string& bytes) {
  file_.read(chunk.offset, chunk.header.size, bytes);
  std::string afterwards;
  file_.read(chunk.offset, sizeof(ChunkHeader), afterwards);
  auto same = [&](const std::string& read) {
    return read.size() >= sizeof(ChunkHeader) &&
           !std::memcmp(read.data(), &chunk.header, offsetof(ChunkHeader, retired));
  };
  return same(bytes) && same(afterwards);
}

void PackedFile::load_next_chunk(Stream& stream) {
  const size_t index = stream.next_chunk++;
  Chunk& chunk = stream.chunks[index];
  const uint32_t number = chunk.header.stream;
  status_.bytes_read += chunk.header.size;
  if (index && chunk.header.sequence != stream.chunks[index - 1].header.sequence + 1) {
    ++(is_ring() ? status_.overtaken : status_.damaged);
    matcher_.lose(number);
  }
  if (!chunk.copy.empty()) {
    stream.bytes = std::move(chunk.copy);
    stream.bytes.resize(std::min<uint64_t>(
        chunk.header.size,
        std::max(file_.size(), chunk.offset + sizeof(ChunkHeader)) - chunk.offset));
  } else if (!read_chunk(chunk, stream.bytes)) {
    ++status_.overtaken;
    stream.bytes.clear();
    return matcher_.lose(number);
  }
  stream.decoder.start(stream.bytes, header_.version);
}

// Whether to skip a span's begin: either a ring may have evicted its end, or it is a repeat of a
// begin that is still in the file.
bool PackedFile::is_stale_span(const Record& record) const {
  return record.is(Kind::kSpanBegin) &&
         (static_cast<uint64_t>(record.time) < header_.evicted_until ||
          (record.fields.flags & kCarried && record.fields.began > header_.evicted_until));
}

// Gives the stream's current record to the matcher, and decodes the next. Returns false at the end.
bool PackedFile::step(Stream& stream) {
  ChunkDecoder& decoder = stream.decoder;
  const Record& record = decoder.record;
  if (!stream.has_record) {
    load_next_chunk(stream);
  } else if (!is_stale_span(record)) {
    matcher_.add(record, decoder.data);
  }
  stream.has_record = !stream.bytes.empty() && decoder.next();
  if (stream.has_record) return true;

  if (!stream.bytes.empty() && decoder.damaged()) {
    ++status_.damaged;
    matcher_.lose(record.stream);
  }
  if (stream.next_chunk < stream.chunks.size()) return true;
  std::string().swap(stream.bytes);
  return false;
}

bool PackedFile::fill() {
  while (!matcher_.batch.full()) {
    if (definitions_) {
      if (!step(*definitions_)) definitions_ = nullptr;
    } else if (threads_.empty()) {
      return false;
    } else {
      threads_.update(step(threads_.first()));
    }
  }
  return true;
}

}  // namespace

std::unique_ptr<Source> open_packed_file(const char* path, Matcher& matcher) {
  return std::make_unique<PackedFile>(path, matcher);
}

}  // namespace reader
