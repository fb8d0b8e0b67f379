// Reads one process's packed file: merges its threads' streams, and leaves out what is damaged or
// what a ring has partly overwritten.
#include <cerrno>
#include <deque>
#include <utility>

#include "merge.h"
#include "packed_index.h"
#include "sources.h"

namespace reader {
namespace {

using namespace packed;

struct Stream {
  std::vector<Chunk> chunks;
  // These chunks lie before a ring's window, but later ones may need their definitions.
  bool is_evicted = false;
  size_t next_chunk = 0;
  std::string bytes;
  ChunkDecoder decoder;
  bool has_record = false;
  // The current chunk's seal is wrong. Its definitions are still better than none.
  bool is_broken = false;

  // Between chunks, the key is the time of the next one, which is not loaded until the merge gets
  // there. So threads that have finished, or have not started yet, take no buffer.
  std::pair<int64_t, int> key() const {
    if (!has_record) return {static_cast<int64_t>(chunks[next_chunk].header.time), 0};
    // At equal times a span's begin goes first, since another thread's record may refer to it. So
    // do the definitions that come before it.
    const Record& record = decoder.record;
    return {record.time, record.is(Kind::kSpanBegin) || is_definition(record) ? 0 : 1};
  }
};

class PackedFile : public Source {
 public:
  PackedFile(const char* path, int64_t job_start, Matcher& matcher);
  bool fill() override;

 private:
  void set_window(int64_t job_start);
  void add_stream(uint32_t number, std::vector<Chunk> chunks);
  void load_next_chunk(Stream& stream);
  bool is_too_new(const Record& record) const;
  bool is_wanted(const Stream& stream);
  bool step(Stream& stream);

  Matcher& matcher_;
  ScanStatus& status_;
  PackedIndex index_;
  const FileHeader& header_ = index_.header;
  std::deque<Stream> streams_;
  // The streams that give only definitions, and are read before the others.
  std::vector<Stream*> definitions_;
  Merge<Stream> threads_;
  RecentNames recent_names_;
};

PackedFile::PackedFile(const char* path, int64_t job_start, Matcher& matcher)
    : matcher_(matcher), status_(matcher.status), index_(path, status_) {
  set_window(job_start);
  for (auto& [number, chunks] : index_.streams) add_stream(number, std::move(chunks));
}

void PackedFile::set_window(int64_t job_start) {
  if (job_start && status_.error_number == ENOENT) {
    // The job has removed the file since the trace was opened.
    status_.error_number = 0;
    ++status_.overtaken;
  }
  const int64_t start = std::max(index_.ring_start, job_start);
  if (header_.evicted_until || header_.removed_until ||
      start > static_cast<int64_t>(header_.monotonic_ns)) {
    status_.ring_start = start;
  }
  // A process that is stuck has been silent, but its open tasks reach into the job's window.
  if (job_start && !header_.ended && !is_found_closed(header_.found_closed))
    matcher_.extend_to(status_.ring_start);
}

void PackedFile::add_stream(uint32_t number, std::vector<Chunk> chunks) {
  auto add = [&](auto first, auto last, bool is_evicted) {
    if (first == last) return;
    Stream& stream = streams_.emplace_back();
    stream.chunks.assign(std::make_move_iterator(first), std::make_move_iterator(last));
    stream.is_evicted = is_evicted;
    if (stream.chunks[0].header.sequence && !header_.evicted_until) ++status_.damaged;
    is_evicted || number == kDefinitionStream ? definitions_.push_back(&stream)
                                              : threads_.add(stream);
  };
  auto kept = std::stable_partition(chunks.begin(), chunks.end(), [&](const Chunk& chunk) {
    const uint64_t retired = chunk.header.retired;
    return number != kDefinitionStream && retired && retired <= header_.evicted_until;
  });
  add(chunks.begin(), kept, true);
  add(kept, chunks.end(), false);
}

void PackedFile::load_next_chunk(Stream& stream) {
  const size_t index = stream.next_chunk++;
  Chunk& chunk = stream.chunks[index];
  auto lose = [&](int64_t& count) {
    if (stream.is_evicted) return;
    ++count;
    matcher_.lose(chunk.header.stream);
  };
  status_.bytes_read += chunk.header.size;
  if (index && chunk.header.sequence != stream.chunks[index - 1].header.sequence + 1) {
    lose(header_.ring_ns || header_.evicted_until ? status_.overtaken : status_.damaged);
  }
  bool is_read = !chunk.copy.empty();
  if (is_read) {
    stream.bytes = std::move(chunk.copy);
    stream.bytes.resize(std::min<uint64_t>(
        chunk.header.size,
        std::max(index_.file.size(), chunk.offset + sizeof(ChunkHeader)) - chunk.offset));
  } else {
    is_read = index_.read_chunk(chunk, stream.bytes);
  }
  // The writer may have sealed the chunk during the first read.
  stream.is_broken = is_read && breaks_seal(stream.bytes, header_.version) &&
                     (is_read = index_.read_chunk(chunk, stream.bytes)) &&
                     breaks_seal(stream.bytes, header_.version);
  if (!is_read) {
    stream.bytes.clear();
    return lose(status_.overtaken);
  }
  stream.decoder.start(stream.bytes, header_.version);
}

bool PackedFile::is_too_new(const Record& record) const {
  const Life& life = matcher_.life;
  if (life.evidence != Evidence::kOwnClock || record.time <= life.until) return false;
  // A ring may have overwritten all that is older.
  if (header_.ring_ns || header_.ring_size || header_.evicted_until) return false;
  return !is_definition(record) || record.is(Kind::kCut);
}

bool PackedFile::is_wanted(const Stream& stream) {
  const Record& record = stream.decoder.record;
  if (is_too_new(record)) return false;
  if (is_definition(record)) {
    if (stream.is_broken) {
      if (record.is(Kind::kCut)) return false;
      ++status_.doubtful_names;
      return true;
    }
    return !recent_names_.repeats(record);
  }
  if (stream.is_evicted || stream.is_broken) return false;
  return !record.is(Kind::kSpanBegin) || !is_stale_begin(record, header_.evicted_until);
}

// Gives the stream's current record to the matcher, and decodes the next. Returns false at the end.
bool PackedFile::step(Stream& stream) {
  ChunkDecoder& decoder = stream.decoder;
  if (!stream.has_record) {
    load_next_chunk(stream);
  } else if (is_wanted(stream)) {
    matcher_.add(decoder.record, decoder.data);
  }
  stream.has_record = !stream.bytes.empty() && decoder.next();
  if (stream.has_record) return true;

  if (!stream.bytes.empty() && (stream.is_broken || decoder.damaged())) {
    ++status_.damaged;
    matcher_.lose(decoder.record.stream);
  }
  if (stream.next_chunk < stream.chunks.size()) return true;
  std::string().swap(stream.bytes);
  return false;
}

bool PackedFile::fill() {
  while (!matcher_.batch.full()) {
    if (!definitions_.empty()) {
      if (!step(*definitions_.back())) definitions_.pop_back();
    } else if (!threads_.empty()) {
      threads_.update(step(threads_.first()));
    } else {
      // Any other damage is most likely the same.
      if (index_.contradicts_header && !status_.damaged) status_.damaged = 1;
      return false;
    }
  }
  return true;
}

}  // namespace

std::unique_ptr<Source> open_packed_file(const char* path, int64_t job_start, Matcher& matcher) {
  return std::make_unique<PackedFile>(path, job_start, matcher);
}

}  // namespace reader
