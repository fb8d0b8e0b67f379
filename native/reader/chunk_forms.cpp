// Decodes the short records that version 2 of the format added, into what their long forms give.
#include "chunk.h"
#include "collector_tasks.h"
#include "file.h"

namespace reader {

using namespace packed;

namespace {

// Reads what follows a record's first word. Reading past the chunk's end gives zeros and fails.
class FormReader {
 public:
  FormReader(std::string_view bytes, uint64_t time, Fields& fields)
      : rest(bytes), time_(time), fields_(fields) {}

  void handles() {
    const uint32_t both = word();
    fields_.domain = both % kShortDomainLimit;
    fields_.name = both >> kShortDomainBits;
  }

  Kind begin(uint32_t detail) {
    fields_.type = kSpanType.in(detail);
    id(kIdShape.in(detail), fields_.id1, fields_.id2);
    id(kParentShape.in(detail), fields_.other1, fields_.other2);
    if (kHasWithin.in(detail)) fields_.within = earlier_time();
    if (kHasWithinTid.in(detail)) fields_.within_tid = word();
    if (kIsRest.in(detail)) fields_.flags = kContinues;
    if (!fields_.type) return Kind::kTaskBegin;
    fields_.began = time_;
    return Kind::kSpanBegin;
  }

  Kind span_end(uint32_t detail) {
    fields_.type = kSpanType.in(detail);
    id(kIdShape.in(detail), fields_.id1, fields_.id2);
    fields_.began = earlier_time();
    failed |= !fields_.type;
    return Kind::kSpanEnd;
  }

  // Reads the part that a number and a text have in common.
  Kind argument(uint32_t detail) {
    fields_.value = ITT_SCOPE_TASK;
    fields_.flags = kIsOnSpan.in(detail) ? kOnSpan : kOnTask;
    fields_.began = earlier_time();
    return Kind::kMetadata;
  }

  uint64_t number(uint32_t detail) {
    fields_.type = kNumberType.in(detail);
    failed |= !number_size(fields_.type);
    return kWide.in(detail) ? two_words() : word();
  }

  std::string_view text(uint32_t detail) {
    fields_.type = kText;
    const size_t length = kTextLength.in(detail);
    return take((length + 3) / 4 * 4).substr(0, length);
  }

  std::string_view rest;
  bool failed = false;

 private:
  std::string_view take(size_t size) {
    failed |= size > rest.size();
    if (failed) return {};
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }

  uint32_t word() {
    const std::string_view bytes = take(4);
    return failed ? 0 : load<uint32_t>(bytes.data());
  }

  uint64_t two_words() {
    const uint64_t low = word();
    return uint64_t{word()} << 32 | low;
  }

  uint64_t amount() {
    const uint32_t first = word();
    return (first & 1 ? uint64_t{word()} << 31 : 0) | first >> 1;
  }

  uint64_t earlier_time() {
    const uint64_t age = amount();
    failed |= age >= time_;
    return time_ - age;
  }

  void id(uint32_t shape, uint64_t& d1, uint64_t& d2) {
    if (shape == kGeneratedId) {
      d1 = PYITTBIND_GENERATED_ID, d2 = amount();
    } else if (shape == kWholeId) {
      d1 = two_words(), d2 = two_words();
    } else {
      failed |= shape != kNoId;
    }
  }

  const uint64_t time_;
  Fields& fields_;
};

uint32_t tag_and_form(uint32_t word) { return word & ((1 << kDetailShift) - 1); }

}  // namespace

bool ChunkDecoder::skip_gaps() {
  for (; rest_.size() >= 4; rest_.remove_prefix(4)) {
    const auto word = load<uint32_t>(rest_.data());
    if (tag_and_form(word) != kGap << kTagBits) return true;
    const int64_t time = record.time + (int64_t{word >> kDetailShift} << kFormDeltaBits);
    if (time >= kTimeLimit) return false;
    record.time = time;
  }
  return false;
}

bool ChunkDecoder::read_form(uint32_t word) {
  const uint32_t form = tag_and_form(word) >> kTagBits;
  if (form == kGap) return skip_gaps() && read_record();
  if (form < kBeginForm || form > kCounterForm) return false;

  const uint32_t detail = word >> kDetailShift & ((1 << kDetailBits) - 1);
  const int64_t time = record.time + (word >> kFormDeltaShift);
  has_long_fields_ = true;
  FormReader in(rest_.substr(4), static_cast<uint64_t>(time), record.fields = {});
  in.handles();
  data = {};
  if (form == kBeginForm) {
    record.become(in.begin(detail));
  } else if (form == kSpanEndForm) {
    record.become(in.span_end(detail));
  } else if (form == kCounterForm) {
    record.become(Kind::kCounter);
    record.fields.value = in.number(detail);
  } else if (form == kTextForm) {
    record.become(in.argument(detail));
    data = in.text(detail);
  } else {
    record.become(in.argument(detail));
    number_ = in.number(detail);
    data = {reinterpret_cast<const char*>(&number_), number_size(record.fields.type)};
  }
  if (in.failed) return false;
  record.fields.length = data.size();
  record.shown = record.time = time;
  rest_ = in.rest;
  return true;
}

}  // namespace reader
