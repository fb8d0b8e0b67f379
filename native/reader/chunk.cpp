#include "chunk.h"

#include <utility>

#include "file.h"

namespace reader {

using namespace packed;

bool is_chunk(const ChunkHeader& header) {
  constexpr uint32_t kLargestBlock = 16 << 20;
  return header.magic == kChunkMagic && header.size >= sizeof header &&
         header.size <= kLargestBlock && header.time < kTimeLimit && header.retired < kTimeLimit;
}

bool breaks_seal(std::string_view chunk, uint32_t version) {
  if (version <= kFirstVersion || chunk.size() < records_offset(version)) return false;
  const auto seal = load<uint64_t>(chunk.data() + sizeof(ChunkHeader));
  const auto used = static_cast<uint32_t>(seal);
  if (!seal) return false;
  if (used < records_offset(version) || used > load<ChunkHeader>(chunk.data()).size) return true;
  // A file that was cut short is reported as that, and what is left of it is read.
  return used <= chunk.size() && seal != seal_of(chunk.data(), used);
}

void ChunkDecoder::start(std::string_view chunk, uint32_t version) {
  has_forms_ = version > kFirstVersion;
  header_ = load<ChunkHeader>(chunk.data());
  chunk_ = chunk;
  rest_ = chunk.substr(std::min(records_offset(version), chunk.size()));
  record.stream = header_.stream;
  record.tid = header_.tid;
  record.time = bounded(static_cast<int64_t>(header_.time));
}

bool ChunkDecoder::next() {
  while (read_record()) {
    if (!has_long_fields_ || join_pieces()) return true;
  }
  return false;
}

bool ChunkDecoder::read_at(ChunkPlace place) {
  seek(place);
  return read_record() && (!has_long_fields_ || join_pieces());
}

bool ChunkDecoder::damaged() const {
  const bool ends_early = header_.retired && header_.retired != static_cast<uint64_t>(record.time);
  if (ends_early && header_.stream != kDefinitionStream) return true;
  // A record's first word is written last. So in a chunk that is still being written, or whose
  // writer was killed, other bytes may follow a zero word without being damage.
  return rest_.substr(0, header_.retired ? rest_.size() : 4).find_first_not_of('\0') != rest_.npos;
}

bool ChunkDecoder::read_record() {
  if (rest_.size() < 4) return false;
  const auto word = load<uint32_t>(rest_.data());
  const uint32_t tag = word & ((1 << kTagBits) - 1);
  if (tag == kLong) return read_long(word);
  if (tag == kHasForm) return has_forms_ && read_form(word);
  const size_t size = tag == kShortBegin ? 8 : 4;
  if (rest_.size() < size) return false;

  if (std::exchange(has_long_fields_, false)) record.fields = {};
  record.shown = record.time += word >> kTagBits;
  record.become(tag == kShortBegin ? Kind::kTaskBegin : Kind::kTaskEnd);
  const uint32_t handles = tag == kShortBegin ? load<uint32_t>(rest_.data() + 4) : 0;
  record.fields.domain = handles % kShortDomainLimit;
  record.fields.name = handles >> kShortDomainBits;
  data = {};
  rest_.remove_prefix(size);
  return true;
}

bool ChunkDecoder::read_long(uint32_t word) {
  const size_t size = size_t{word >> (kTagBits + kKindBits)} * 4;
  if (size < kLongHeaderSize || size > rest_.size()) return false;
  const auto mask = load<uint32_t>(rest_.data() + 4);
  const auto time = load<int64_t>(rest_.data() + 8);
  const size_t data_start = kLongHeaderSize + 8 * static_cast<size_t>(__builtin_popcount(mask));
  if (data_start > size || time < 0 || time >= kTimeLimit) return false;
  if (header_.stream != kDefinitionStream && time < record.time) return false;

  uint64_t values[32] = {};
  const char* value = rest_.data() + kLongHeaderSize;
  for (uint32_t bits = mask; bits; bits &= bits - 1, value += 8) {
    values[__builtin_ctz(bits)] = load<uint64_t>(value);
  }
  Fields& fields = record.fields = load<Fields>(reinterpret_cast<const char*>(values));
  has_long_fields_ = true;
  if (fields.length > size - data_start) return false;
  fields.flags &= UINT32_MAX;  // The upper bits are reserved for RecordFlag.

  record.kind = (word >> kTagBits) & ((1 << kKindBits) - 1);
  record.shown = record.time = time;
  if (fields.flags & kCarried) record.shown = static_cast<int64_t>(fields.began);
  if (fields.at) record.shown = static_cast<int64_t>(fields.at);
  data = rest_.substr(data_start, fields.length);
  rest_.remove_prefix(size);
  return true;
}

// Data that is too long for one chunk comes as pieces, followed by the record that it belongs to.
// Returns false for a piece, and for a record whose earlier pieces are missing.
bool ChunkDecoder::join_pieces() {
  const bool piece = record.is(Kind::kPiece);
  if (!record.fields.before) {
    if (piece) pieces_ = data;
    return !piece;
  }
  if (record.fields.before != pieces_.size() || pieces_.size() > kMaxData) return false;
  data = pieces_ += data;
  return !piece;
}

}  // namespace reader
