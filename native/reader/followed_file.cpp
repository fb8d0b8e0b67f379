// Follows one process's packed file as it grows, for `top`. Each pass, called a round, reads only
// what is new, gives the matcher only what the sifter keeps, and ends with the tasks that are open.
//
// Each stretch of a chunk is followed by a record of kLastTimeKind, with the time of its thread's
// last event. Its `type` is 1 if the thread has left that chunk, as it does when it ends.
#include <algorithm>
#include <optional>
#include <unordered_set>
#include <utility>

#include "merge.h"
#include "new_chunks.h"
#include "sifter.h"
#include "sources.h"

namespace reader {
namespace {

using namespace packed;

// A network file system may show another host's chunks in any order, half a minute late. So a
// chunk that is missing from a growing file counts as lost only after this many searches.
constexpr uint64_t kPatience = 90;

struct FoundChunk {
  uint64_t offset;
  ChunkHeader header;
  uint64_t search;  // The number of the search that found it, from 0.
};

struct Stream {
  // The chunks that have not been read to their end, by their sequence.
  std::map<uint64_t, FoundChunk> chunks;
  uint64_t next_sequence = 0;
  // How far the first chunk has been read. The offset is 0 if not at all.
  ChunkPlace read_up_to{};
  int64_t last_event = 0;

  // The stretch that is being given to the matcher, after a copy of its chunk's header.
  std::string bytes;
  size_t whole_before = SIZE_MAX;  // A record that starts later may be half written.
  ChunkDecoder decoder;
  std::vector<ChunkPlace> kept;
  size_t next_kept = 0;
  bool is_loaded = false, is_complete = false, gives_only_definitions = false;

  int64_t key() const {
    const ChunkHeader& first = chunks.begin()->second.header;
    if (first.stream == kDefinitionStream) return -1;
    if (is_loaded) return decoder.record.time;
    return read_up_to.offset ? read_up_to.time : static_cast<int64_t>(first.time);
  }
};

class FollowedFile : public Source {
 public:
  FollowedFile(const char* path, Matcher& matcher)
      : path_(path), matcher_(matcher), status_(matcher.status) {}
  bool fill() override;
  void finish(Matcher& matcher) override { matcher.show_open(); }

 private:
  void begin_round();
  void search();
  bool can_go_on(Stream& stream);
  bool step(Stream& stream);
  void load(Stream& stream);
  bool read_stretch(Stream& stream, FoundChunk& chunk);
  bool is_wanted(const Record& record);
  void lose(const FoundChunk& chunk);

  const std::string path_;
  Matcher& matcher_;
  ScanStatus& status_;
  // It is open only during a round, since a job may have more files than we may have descriptors.
  std::optional<File> file_;
  FileHeader header_{};
  NewChunks new_chunks_;
  Sifter sifter_;
  std::map<uint32_t, Stream> streams_;
  Merge<Stream> merge_;
  uint64_t searches_ = 0;
  uint32_t chunks_found_ = 0, placed_at_search_ = 0;
  bool awaits_chunk_ = false;
  // What a ring had overwritten before the first round, and the latest time that we have seen.
  uint64_t evicted_at_start_ = 0;
  int64_t newest_ = 0;
  // The spans that have ended, although their begin or a repeat of it may be yet to come.
  std::unordered_set<uint64_t> ended_spans_, open_spans_;
  RecentNames recent_names_;
};

void FollowedFile::begin_round() {
  file_.emplace(path_, status_);
  std::string bytes;
  file_->read(0, sizeof header_, bytes);
  if (bytes.size() < sizeof header_) return;
  header_ = reader::load<FileHeader>(bytes.data());
  // A ring's count of chunks includes those that were overwritten before we came.
  const uint32_t known = header_.evicted_until ? placed_at_search_ : chunks_found_;
  if (!searches_) {
    sifter_.keeps_spans_until = evicted_at_start_ = header_.evicted_until;
    // The second search finds the chunks that were begun in a place that the first had passed.
    search(), search();
  } else if (header_.evicted_until > std::max<uint64_t>(newest_, evicted_at_start_)) {
    ++status_.overtaken;
    return;
  } else if (awaits_chunk_ || !header_.chunks_placed || header_.chunks_placed != known) {
    search();
  }
  awaits_chunk_ = false;
  for (auto& [number, stream] : streams_)
    if (can_go_on(stream)) merge_.add(stream);
}

void FollowedFile::search() {
  auto add = [&](uint64_t offset, const ChunkHeader& found) {
    Stream& stream = streams_[found.stream];
    if (found.sequence < stream.next_sequence) return;
    chunks_found_ += stream.chunks.insert({found.sequence, {offset, found, searches_}}).second;
  };
  status_.damaged += new_chunks_.find(*file_, header_, add);
  placed_at_search_ = header_.chunks_placed;
  ++searches_;
}

bool FollowedFile::can_go_on(Stream& stream) {
  if (stream.chunks.empty()) return false;
  const auto& [sequence, chunk] = *stream.chunks.begin();
  if (sequence == stream.next_sequence) return true;
  const uint64_t patience = header_.evicted_until || !chunk.search ? 1 : kPatience;
  if (chunk.search + patience >= searches_) return !(awaits_chunk_ = true);
  // In a ring, the chunks before the first one that we read are expected to be missing.
  if (stream.last_event || !header_.evicted_until) lose(chunk);
  stream.next_sequence = sequence;
  return true;
}

void FollowedFile::lose(const FoundChunk& chunk) {
  ++(header_.ring_ns || header_.ring_size ? status_.overtaken : status_.damaged);
  matcher_.lose(chunk.header.stream);
}

// The kernel copies bytes in no fixed order, so a record that is being written may arrive with its
// first word but without the rest. It is whole in a second read, if the first had that word too.
// Returns the number of bytes in which such records may start.
size_t read_twice(const File& file, uint64_t offset, size_t size, std::string& bytes) {
  std::string earlier;
  file.read(offset, size, earlier);
  file.read(offset, size, bytes);
  const auto differs = std::mismatch(bytes.begin(), bytes.end(), earlier.begin(), earlier.end());
  return static_cast<size_t>(differs.first - bytes.begin()) / 4 * 4;
}

// Reads what is new in the chunk. Returns false if that is nothing.
bool FollowedFile::read_stretch(Stream& stream, FoundChunk& chunk) {
  const size_t first = records_offset(header_.version);
  std::string head, rest;
  auto read_head = [&] {
    file_->read(chunk.offset, first, head);
    return head.size() == first &&
           !std::memcmp(head.data(), &chunk.header, offsetof(ChunkHeader, retired));
  };
  // Whether the writer has left the chunk must be known before its records are read.
  bool is_there = chunk.header.size >= first && read_head();
  if (is_there) {
    chunk.header = reader::load<ChunkHeader>(head.data());
    stream.is_complete = chunk.header.retired || stream.chunks.count(chunk.header.sequence + 1);
    auto read_records = [&](size_t offset) {
      const size_t size = chunk.header.size - offset;
      if (stream.is_complete) return file_->read(chunk.offset + offset, size, rest);
      stream.whole_before = first + read_twice(*file_, chunk.offset + offset, size, rest);
    };
    stream.whole_before = SIZE_MAX;
    if (const size_t offset = stream.read_up_to.offset; !offset) {
      read_records(first);
      stream.bytes = head;
      stream.read_up_to = {first, static_cast<int64_t>(chunk.header.time)};
    } else {
      file_->read(chunk.offset + offset, std::min<size_t>(4, chunk.header.size - offset), rest);
      if (!stream.is_complete && rest.find_first_not_of('\0') == rest.npos) return false;
      read_records(offset);
      // The seal is for the whole chunk, and so cannot be checked here.
      stream.bytes = head.replace(sizeof(ChunkHeader), first, first - sizeof(ChunkHeader), '\0');
    }
    stream.bytes += rest;
    is_there = !(header_.ring_ns || header_.ring_size) || read_head();
  }
  if (!is_there) {
    if (!chunk.header.retired || chunk.header.retired > evicted_at_start_) lose(chunk);
    stream.is_complete = true;
  }
  return is_there;
}

void FollowedFile::load(Stream& stream) {
  FoundChunk& chunk = stream.chunks.begin()->second;
  stream.is_loaded = true;
  stream.kept.clear(), stream.next_kept = 0;
  if (!read_stretch(stream, chunk)) return stream.bytes.clear();
  status_.bytes_read += stream.bytes.size();
  // This ends a batch now and then, so that Python notices Ctrl-C.
  matcher_.batch.records_read += stream.bytes.size() / 64;

  const size_t first = records_offset(header_.version);
  ChunkPlace place{first, stream.read_up_to.time};
  stream.decoder.start(stream.bytes, header_.version);
  const int64_t last_event = sifter_.sift(stream.decoder, place, stream.whole_before, stream.kept);
  stream.read_up_to = {stream.read_up_to.offset + place.offset - first, place.time};
  const bool is_damaged = (place.offset < stream.whole_before && stream.decoder.damaged()) ||
                          breaks_seal(stream.bytes, header_.version);
  const bool is_evicted = chunk.header.retired && chunk.header.retired <= evicted_at_start_;
  stream.gives_only_definitions = is_damaged || is_evicted;
  if (is_damaged) {
    ++status_.damaged, stream.is_complete = true;
    matcher_.lose(chunk.header.stream);
  } else if (!is_evicted) {
    stream.last_event = std::max(stream.last_event, last_event);
    newest_ = std::max(newest_, place.time);
  }
}

bool FollowedFile::is_wanted(const Record& record) {
  const uint64_t began = identity(record);
  if (record.is(Kind::kSpanBegin)) {
    const bool is_repeat = record.fields.flags & kCarried;
    if (is_stale_begin(record, evicted_at_start_)) return false;
    if (is_repeat ? ended_spans_.count(began) : ended_spans_.erase(began)) return false;
    open_spans_.insert(began);
  } else if (record.is(Kind::kSpanEnd)) {
    // Another thread's begin may have been written just after we had read that thread's chunk.
    const bool was_open = open_spans_.erase(began);
    if (!was_open || began <= evicted_at_start_) ended_spans_.insert(began);
    return was_open;
  }
  return !recent_names_.repeats(record);
}

// The sifter may have passed over the task that this record lies within. That matters only to a
// span that another thread made of the rest of that task, which then takes over its start.
void stand_alone(Record& record) {
  if (!(record.fields.flags & kContinues)) {
    record.fields.within = 0;
  } else if (record.fields.within && !record.fields.at) {
    record.shown = static_cast<int64_t>(record.fields.within);
  }
}

// Does the stream's next piece of work. Returns false once it has no more in this round.
bool FollowedFile::step(Stream& stream) {
  ChunkDecoder& decoder = stream.decoder;
  if (!stream.is_loaded) {
    load(stream);
  } else if (!stream.gives_only_definitions || is_definition(decoder.record)) {
    stand_alone(decoder.record);
    if (is_wanted(decoder.record)) matcher_.add(decoder.record, decoder.data);
  }
  while (stream.next_kept < stream.kept.size())
    if (decoder.read_at(stream.kept[stream.next_kept++])) return true;

  const ChunkHeader& header = stream.chunks.begin()->second.header;
  if (stream.last_event && !stream.bytes.empty()) {
    Record last;
    last.kind = kLastTimeKind, last.stream = header.stream, last.tid = header.tid;
    last.time = last.shown = stream.last_event, last.fields.type = header.retired != 0;
    matcher_.add(last, {});
  }
  stream.is_loaded = false;
  if (stream.is_complete) {
    stream.chunks.erase(stream.next_sequence++);
    stream.read_up_to = {};
    if (can_go_on(stream)) return true;
  }
  std::string().swap(stream.bytes);
  std::vector<ChunkPlace>().swap(stream.kept);
  return false;
}

bool FollowedFile::fill() {
  if (!file_) begin_round();
  while (!merge_.empty()) {
    if (matcher_.batch.full()) return true;
    merge_.update(step(merge_.first()));
  }
  file_.reset();
  return false;
}

}  // namespace

std::unique_ptr<Source> follow_packed_file(const char* path, Matcher& matcher) {
  return std::make_unique<FollowedFile>(path, matcher);
}

}  // namespace reader
