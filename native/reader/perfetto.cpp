// Encodes slices in Perfetto's protobuf format. The field numbers are those of its messages Trace,
// TracePacket, TrackEvent and DebugAnnotation.
#include <charconv>
#include <string_view>

#include "timeline.h"

namespace reader {
namespace {

enum Field : unsigned {
  kPacket = 1,
  kTimestamp = 8,
  kSequenceId = 10,
  kTrackEvent = 11,
  kSequenceFlags = 13,
  kCategoryIid = 3,
  kAnnotation = 4,
  kType = 9,
  kNameIid = 10,
  kTrackUuid = 11,
  kStringValue = 6,
  kAnnotationName = 10,
};
constexpr unsigned kSliceBegin = 1, kSliceEnd = 2, kNeedsIncrementalState = 2;

// A protobuf message in a fixed buffer, which is large enough for every message in this file. Every
// field number here is below 16, so a field's key takes one byte.
class Message {
 public:
  void number(Field field, uint64_t value) {
    *end_++ = static_cast<char>(field << 3);
    varint(value);
  }
  void open(Field field, size_t size) {
    *end_++ = static_cast<char>(field << 3 | 2);
    varint(size);
  }
  void text(Field field, std::string_view value) {
    open(field, value.size());
    end_ += value.copy(end_, value.size());
  }
  std::string_view bytes() const { return {bytes_, static_cast<size_t>(end_ - bytes_)}; }

 private:
  void varint(uint64_t value) {
    for (; value > 127; value >>= 7) *end_++ = static_cast<char>(value | 128);
    *end_++ = static_cast<char>(value);
  }

  char bytes_[192];
  char* end_ = bytes_;
};

void annotate_id(Message& event, std::string_view name, uint64_t first, uint64_t second) {
  if (!first && !second) return;
  char digits[48];
  char* end = std::to_chars(digits, digits + 20, first).ptr;
  *end++ = ':';
  end = std::to_chars(end, end + 20, second).ptr;
  Message annotation;
  annotation.text(kAnnotationName, name);
  annotation.text(kStringValue, {digits, static_cast<size_t>(end - digits)});
  event.text(kAnnotation, annotation.bytes());
}

void append_packet(int64_t time, bool interned, const Message& event, std::string_view extra,
                   std::string& out) {
  const size_t event_size = event.bytes().size() + extra.size();
  Message packet, trace;
  packet.number(kTimestamp, static_cast<uint64_t>(time));
  packet.number(kSequenceId, 1);
  if (interned) packet.number(kSequenceFlags, kNeedsIncrementalState);
  packet.open(kTrackEvent, event_size);
  trace.open(kPacket, packet.bytes().size() + event_size);
  out.append(trace.bytes()).append(packet.bytes()).append(event.bytes()).append(extra);
}

}  // namespace

void encode_slice(const Slice& slice, std::string_view extra, std::string& out) {
  Message begin;
  begin.number(kTrackUuid, slice.lane);
  if (!slice.name) return append_packet(slice.start, false, begin, extra, out);
  begin.number(kType, kSliceBegin);
  begin.number(kNameIid, slice.name);
  begin.number(kCategoryIid, slice.category);
  annotate_id(begin, "itt.id", slice.id1, slice.id2);
  annotate_id(begin, "itt.parent", slice.parent1, slice.parent2);
  append_packet(slice.start, true, begin, extra, out);
  if (slice.end == kNeverEnds) return;

  Message end;
  end.number(kType, kSliceEnd);
  end.number(kTrackUuid, slice.lane);
  append_packet(slice.end, false, end, {}, out);
}

}  // namespace reader
