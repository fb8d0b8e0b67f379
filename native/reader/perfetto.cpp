// Writes Perfetto's protobuf format. The field numbers are those of perfetto_trace.proto.
#include <type_traits>

#include "encoder.h"

namespace reader {
namespace {

constexpr unsigned kPacket = 1;
namespace packet {
constexpr unsigned kTime = 8, kSequence = 10, kEvent = 11, kInterned = 12, kFlags = 13, kTrack = 60;
constexpr unsigned kStateCleared = 1, kNeedsState = 2;
}  // namespace packet
namespace descriptor {
constexpr unsigned kUuid = 1, kName = 2, kProcess = 3, kThread = 4, kParent = 5, kCounter = 8;
constexpr unsigned kPid = 1, kTid = 2, kThreadName = 5, kProcessName = 6;
constexpr unsigned kUnit = 3, kBytes = 3;
}  // namespace descriptor
namespace event {
constexpr unsigned kCategory = 3, kAnnotation = 4, kType = 9, kName = 10, kTrack = 11;
constexpr unsigned kInteger = 30, kDouble = 44, kFlow = 47;
constexpr unsigned kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4;
}  // namespace event
namespace annotation {
constexpr unsigned kBool = 2, kInteger = 4, kDouble = 5, kText = 6, kName = 10, kElement = 12;
}
namespace interned {
constexpr unsigned kCategory = 1, kName = 2;
constexpr unsigned kNumber = 1, kText = 2;
}  // namespace interned

constexpr size_t kLongestVarint = 10;

char* put_varint(char* to, uint64_t value) {
  for (; value > 127; value >>= 7) *to++ = static_cast<char>(value | 128);
  *to++ = static_cast<char>(value);
  return to;
}

template <typename Number>
bool fits_int64(Number number) {
  if constexpr (std::is_same_v<Number, uint64_t>) return number <= INT64_MAX;
  return std::is_integral_v<Number>;
}

class PerfettoEncoder final : public Encoder {
 public:
  void write_slice(const Slice& slice, const Arguments& arguments) override {
    const auto shape = static_cast<Shape>(slice.shape);
    if (shape == Shape::kSample) return write_sample(slice, arguments);
    intern(interned::kName, slice.name);
    intern(interned::kCategory, slice.category);
    const unsigned type = shape == Shape::kBar ? event::kBegin : event::kInstant;
    write_event(slice.start, slice.lane, type, [&] {
      number(event::kName, slice.name);
      number(event::kCategory, slice.category);
      annotate(arguments);
    });
    if (shape == Shape::kBar && slice.end != kNeverEnds) {
      write_event(slice.end, slice.lane, event::kEnd, [] {});
    }
  }

 private:
  void write_head() override {
    write_packet([&] { number(packet::kFlags, packet::kStateCleared); });
  }

  void write_track(uint32_t uuid) override {
    write_packet([&] {
      message(packet::kTrack, [&] {
        number(descriptor::kUuid, uuid);
        describe(track(uuid));
      });
    });
  }

  void describe(const Track& track) {
    const auto kind = static_cast<TrackKind>(track.kind);
    if (kind == TrackKind::kProcess) {
      return message(descriptor::kProcess, [&] {
        number(descriptor::kPid, track.pid);
        text(descriptor::kProcessName, label(track.name));
      });
    }
    if (kind == TrackKind::kThread) {
      return message(descriptor::kThread, [&] {
        number(descriptor::kPid, track.pid);
        number(descriptor::kTid, track.tid);
        text(descriptor::kThreadName, label(track.name));
      });
    }
    // The UI shows tracks that have the same name and parent as one.
    number(descriptor::kParent, track.parent);
    text(descriptor::kName, label(track.name));
    if (kind == TrackKind::kCounter || kind == TrackKind::kBytes) {
      message(descriptor::kCounter, [&] {
        if (kind == TrackKind::kBytes) number(descriptor::kUnit, descriptor::kBytes);
      });
    }
  }

  void write_sample(const Slice& slice, Arguments arguments) {
    write_event(slice.start, slice.lane, event::kCounter, [&] {
      Value(*arguments.first++, arguments.data).with_number(0, [&](auto value) {
        if (fits_int64(value)) return number(event::kInteger, static_cast<uint64_t>(value));
        fixed(event::kDouble, static_cast<double>(value));
      });
      annotate(arguments);
    });
  }

  // Writes a label into one of Perfetto's tables of texts, the first time that it is needed there.
  void intern(unsigned table, uint32_t label_number) {
    if (label_number >= tables_of_label_.size()) tables_of_label_.resize(2 * size_t{label_number});
    if (tables_of_label_[label_number] & table) return;
    tables_of_label_[label_number] |= static_cast<uint8_t>(table);
    write_packet([&] {
      number(packet::kFlags, packet::kNeedsState);
      message(packet::kInterned, [&] {
        message(table, [&] {
          number(interned::kNumber, label_number);
          text(interned::kText, label(label_number));
        });
      });
    });
  }

  void annotate(const Arguments& arguments) {
    for (const Argument& argument : arguments) {
      const Value value(argument, arguments.data);
      if (value.is_arrow()) {
        fixed(event::kFlow, value.arrow_number());
        continue;
      }
      message(event::kAnnotation, [&] {
        text(annotation::kName, label(argument.key));
        write_value(value);
      });
    }
  }

  void write_value(const Value& value) {
    if (value.is(ArgumentType::kTrue)) return number(annotation::kBool, 1);
    if (!value.has_numbers()) return text(annotation::kText, value.text(scratch_));
    if (value.is_single()) return write_number(value, 0);
    // The UI would leave out an argument that has no value at all.
    if (!value.count()) return text(annotation::kText, "");
    for (size_t index = 0; index < value.count(); ++index) {
      message(annotation::kElement, [&] { write_number(value, index); });
    }
  }

  void write_number(const Value& value, size_t index) {
    value.with_number(index, [&](auto one) {
      if constexpr (std::is_floating_point_v<decltype(one)>) {
        fixed(annotation::kDouble, one);
      } else if (fits_int64(one)) {
        number(annotation::kInteger, static_cast<uint64_t>(one));
      } else {
        // The UI would show an unsigned value this large as a negative one.
        text(annotation::kText, std::to_string(one));
      }
    });
  }

  template <typename Fields>
  void write_event(int64_t time, uint32_t lane, unsigned type, Fields fields) {
    write_packet([&] {
      number(packet::kTime, static_cast<uint64_t>(time));
      const bool has_name = type == event::kBegin || type == event::kInstant;
      if (has_name) number(packet::kFlags, packet::kNeedsState);
      message(packet::kEvent, [&] {
        number(event::kType, type);
        number(event::kTrack, lane);
        fields();
      });
    });
  }

  template <typename Fields>
  void write_packet(Fields fields) {
    message(kPacket, [&] {
      number(packet::kSequence, 1);
      fields();
    });
  }

  // The rest is protobuf's wire format.

  void key_and_varint(unsigned key, uint64_t value) {
    out.end_at(put_varint(put_varint(out.room(2 * kLongestVarint), key), value));
  }
  void number(unsigned field, uint64_t value) { key_and_varint(field << 3, value); }
  void text(unsigned field, std::string_view value) {
    key_and_varint(field << 3 | 2, value.size());
    out.put(value);
  }
  template <typename Number>
  void fixed(unsigned field, Number value) {
    out.end_at(put_varint(out.room(kLongestVarint), field << 3 | 1));
    out.put({reinterpret_cast<const char*>(&value), sizeof value});
  }

  // A message's length comes before its fields. One byte is left for it, which is enough for most.
  template <typename Fields>
  void message(unsigned field, Fields fields) {
    key_and_varint(field << 3 | 2, 0);
    const size_t start = out.size();
    fields();
    const size_t length = out.size() - start;
    if (length > 127) return insert_length(start, length);
    out.data()[start - 1] = static_cast<char>(length);
  }
  [[gnu::noinline]] void insert_length(size_t start, size_t length) {
    char varint[kLongestVarint];
    const auto size = static_cast<size_t>(put_varint(varint, length) - varint);
    out.end_at(out.room(size) + size - 1);
    std::memmove(out.data() + start - 1 + size, out.data() + start, length);
    std::memcpy(out.data() + start - 1, varint, size);
  }

  // For each label, the sum of the field numbers of the tables that have it.
  std::vector<uint8_t> tables_of_label_;
  std::string scratch_;
};

}  // namespace

std::unique_ptr<Encoder> perfetto_encoder() { return std::make_unique<PerfettoEncoder>(); }

}  // namespace reader
