// Writes Perfetto's protobuf format. The field numbers are those of perfetto_trace.proto.
#include <map>
#include <set>
#include <type_traits>

#include "encoder.h"
#include "key_table.h"

namespace reader {
namespace {

constexpr unsigned kPacket = 1;
namespace packet {
constexpr unsigned kTime = 8, kSequence = 10, kEvent = 11, kInterned = 12, kFlags = 13, kTrack = 60;
constexpr unsigned kProcessTree = 2, kThread = 44, kProfile = 54;
constexpr unsigned kStateCleared = 1, kNeedsState = 2;
}  // namespace packet
namespace descriptor {
constexpr unsigned kUuid = 1, kName = 2, kProcess = 3, kThread = 4, kParent = 5, kCounter = 8;
constexpr unsigned kPid = 1, kTid = 2, kThreadName = 5, kProcessName = 6, kStartMicroseconds = 6;
constexpr unsigned kUnit = 3, kBytes = 3;
constexpr unsigned kOrderRank = 12, kProcessOrdering = 19, kByRank = 1;
}  // namespace descriptor
namespace tree {
constexpr unsigned kProcess = 1, kPid = 1, kParentPid = 2, kCommand = 3;
}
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
constexpr unsigned kFunction = 5, kFrame = 6, kStack = 7, kBuildId = 16, kMapping = 19;
constexpr unsigned kNumber = 1, kText = 2;
constexpr unsigned kBuildIdOfMapping = 2, kNameOfFrame = 2, kMappingOfFrame = 3, kFrameOfStack = 2;
}  // namespace interned
namespace profile {
constexpr unsigned kStack = 1, kMicroseconds = 2;
}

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
    if (shape == Shape::kStack) return write_stack(slice, arguments);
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
    const bool is_process = static_cast<TrackKind>(track(uuid).kind) == TrackKind::kProcess;
    if (is_process && ++process_count_ == 2) ask_for_our_order();
    if (is_process && track(uuid).parent) write_parent(track(uuid));
    write_packet([&] {
      message(packet::kTrack, [&] {
        number(descriptor::kUuid, uuid);
        if (is_process) number(descriptor::kOrderRank, uuid);
        describe(track(uuid));
      });
    });
  }

  // The track with the uuid 0 stands for the whole trace. Perfetto 52 ignores this request.
  void ask_for_our_order() {
    write_packet([&] {
      message(packet::kTrack, [&] {
        number(descriptor::kUuid, 0);
        number(descriptor::kProcessOrdering, descriptor::kByRank);
      });
    });
  }

  void write_parent(const Track& process) {
    write_packet([&] {
      message(packet::kProcessTree, [&] {
        message(tree::kProcess, [&] {
          number(tree::kPid, process.pid);
          number(tree::kParentPid, track(process.parent).pid);
          // Perfetto takes the name from the command. If that is one word, it cuts it at a space.
          text(tree::kCommand, label(process.name));
          text(tree::kCommand, "");
        });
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

  // Each thread's stacks are a sequence of packets of their own, with tables of their own.
  struct Profile {
    std::set<uint32_t> frames;
    KeyTable stacks{0};
    int64_t microseconds = 0;
  };
  static uint32_t sequence_of(uint32_t lane) { return lane + 1; }

  // A flame graph counts points and knows no durations, so a stack is repeated at every step.
  void write_stack(const Slice& slice, const Arguments& arguments) {
    int64_t step = 1;
    Value(arguments.first[1], arguments.data).with_number(0, [&](auto ns) { step = int64_t(ns); });
    int64_t time = (slice.start + step - 1) / step * step;
    if (time >= slice.end) return;
    auto [entry, is_new] = profiles_.try_emplace(slice.lane);
    Profile& profile = entry->second;
    if (is_new) start_profile(slice.lane, profile.microseconds = time / 1000);
    const uint32_t stack = intern_stack(slice.lane, profile, *arguments.first, arguments.data);
    while (time < slice.end) {
      write_packet(sequence_of(slice.lane), [&] {
        number(packet::kFlags, packet::kNeedsState);
        message(packet::kProfile, [&] {
          for (int count = 0; count < 1000 && time < slice.end; ++count, time += step) {
            number(profile::kStack, stack);
            number(profile::kMicroseconds, uint64_t(time / 1000 - profile.microseconds));
            profile.microseconds = time / 1000;
          }
        });
      });
    }
  }

  void start_profile(uint32_t lane, int64_t microseconds) {
    write_packet(sequence_of(lane), [&] {
      number(packet::kFlags, packet::kStateCleared);
      message(packet::kThread, [&] {
        number(descriptor::kPid, track(lane).pid);
        number(descriptor::kTid, track(lane).tid);
        number(descriptor::kStartMicroseconds, static_cast<uint64_t>(microseconds));
      });
      // Perfetto drops a frame that lies in no binary, so all frames get this nameless one.
      message(packet::kInterned, [&] {
        message(interned::kBuildId,
                [&] { number(interned::kNumber, 1), text(interned::kText, ""); });
        message(interned::kMapping,
                [&] { number(interned::kNumber, 1), number(interned::kBuildIdOfMapping, 1); });
      });
    });
  }

  uint32_t intern_stack(uint32_t lane, Profile& profile, const Argument& frames, const char* data) {
    const size_t known = profile.stacks.size();
    const uint32_t stack = profile.stacks.add({data + frames.data, frames.length}) + 1;
    if (stack <= known) return stack;
    auto for_each_frame = [&, labels = Value(frames, data)](auto use) {
      for (size_t at = 0; at < labels.count(); ++at)
        labels.with_number(at, [&](auto frame) { use(static_cast<uint32_t>(frame)); });
    };
    write_packet(sequence_of(lane), [&] {
      number(packet::kFlags, packet::kNeedsState);
      message(packet::kInterned, [&] {
        for_each_frame([&](uint32_t frame) {
          if (profile.frames.insert(frame).second) define_frame(frame);
        });
        message(interned::kStack, [&] {
          number(interned::kNumber, stack);
          for_each_frame([&](uint32_t frame) { number(interned::kFrameOfStack, frame); });
        });
      });
    });
    return stack;
  }

  void define_frame(uint32_t label_number) {
    message(interned::kFunction, [&] {
      number(interned::kNumber, label_number);
      text(interned::kText, label(label_number));
    });
    message(interned::kFrame, [&] {
      number(interned::kNumber, label_number);
      number(interned::kNameOfFrame, label_number);
      number(interned::kMappingOfFrame, 1);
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
    write_packet(1, fields);
  }
  template <typename Fields>
  void write_packet(uint32_t sequence, Fields fields) {
    message(kPacket, [&] {
      number(packet::kSequence, sequence);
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
  std::map<uint32_t, Profile> profiles_;  // By the thread's lane.
  size_t process_count_ = 0;
  std::string scratch_;
};

}  // namespace

std::unique_ptr<Encoder> perfetto_encoder() { return std::make_unique<PerfettoEncoder>(); }

}  // namespace reader
