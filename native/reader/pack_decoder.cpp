#include <optional>

#include "file.h"
#include "pack_block.h"
#include "sources.h"

namespace reader {
namespace pack {

Decoder::Decoder(std::string_view block) {
  size_t start = kColumnCount * sizeof(uint32_t);
  damaged_ = block.size() < start;
  for (size_t column = 0; column < kColumnCount && !damaged_; ++column) {
    const auto size = load<uint32_t>(&block[column * sizeof(uint32_t)]);
    damaged_ = size > block.size() - start;
    columns_[column] = block.substr(start, size);
    start += size;
  }
}

bool Decoder::next() {
  if (damaged_ || columns_[kShapeNumbers].empty()) return false;
  const uint32_t number = take_shape();
  if (damaged_) return false;
  const Shape& shape = shapes_[number];
  record.kind = static_cast<uint32_t>(shape.kind);
  record.stream = static_cast<uint32_t>(shape.stream);
  record.tid = static_cast<uint32_t>(shape.tid);
  Fields& fields = record.fields = {};
  fields.domain = shape.domain, fields.name = shape.name, fields.type = shape.type;
  fields.track = shape.track, fields.flags = shape.flags & (UINT32_MAX | kBeginLost | kHidden);

  const uint64_t predicted = history_.predict(number);
  history_.learn(predicted + unzigzag(take_time()));
  record.time = bounded(static_cast<int64_t>(history_.time));

  for (uint64_t bits = shape.present & (kHasShown - 1); bits; bits &= bits - 1) {
    const auto field = static_cast<size_t>(__builtin_ctzll(bits));
    uint64_t& latest = history_.by_shape[number][field];
    latest = field < kReferences ? take_reference(kFields + field)
                                 : latest + unzigzag(take(kFields + field));
    fields.*kVarying[field] = history_.latest[field] = latest;
  }
  record.shown = shape.present & kHasShown
                     ? static_cast<int64_t>(history_.time + unzigzag(take(kShown)))
                     : usual_shown(record);
  data = columns_[kData].substr(0, fields.length);
  columns_[kData].remove_prefix(data.size());
  if (is_begin(record)) history_.begins.push_back(identity(record));
  damaged_ |= data.size() != fields.length;
  return !damaged_;
}

uint64_t Decoder::take(size_t column) {
  std::string_view& rest = columns_[column];
  uint64_t number = 0;
  for (unsigned shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    number |= uint64_t{byte & 0x7fu} << shift;
    if (byte < 0x80) return number;
  }
  damaged_ = true;
  return 0;
}

uint32_t Decoder::take_shape() {
  if (const uint64_t number = take(kShapeNumbers)) {
    damaged_ |= number > shapes_.size();
    return static_cast<uint32_t>(number - 1);
  }
  uint64_t words[kShapeWords];
  std::memcpy(words, &history_.last_new_shape, sizeof words);
  for (uint64_t& word : words) word += unzigzag(take(kShapes));
  std::memcpy(&history_.last_new_shape, words, sizeof words);
  shapes_.push_back(history_.last_new_shape);
  history_.by_shape.push_back(history_.latest);
  damaged_ |= shapes_.size() > kMaxShapes || shapes_.back().kind > kLastTimeKind;
  return static_cast<uint32_t>(shapes_.size() - 1);
}

uint64_t Decoder::take_time() {
  std::string_view& classes = columns_[kTimeClasses];
  const std::string_view bits = columns_[kTimeBits];
  const uint64_t code = classes.empty() ? UINT8_MAX : static_cast<uint8_t>(classes.front());
  const size_t count = code < kSmallResiduals ? 0 : code / 4 - 1;
  if (count > 61 || bits_taken_ + count > 8 * bits.size()) {
    damaged_ = true;
    return 0;
  }
  classes.remove_prefix(1);
  uint64_t residual = (code - 4 * count) << count;
  for (size_t done = 0; done < count;) {
    const size_t skipped = bits_taken_ % 8, taken = std::min(count - done, 8 - skipped);
    const uint64_t byte = static_cast<uint8_t>(bits[bits_taken_ / 8]);
    residual |= (byte >> skipped & ((1u << taken) - 1)) << done;
    done += taken, bits_taken_ += taken;
  }
  return residual;
}

uint64_t Decoder::take_reference(size_t column) {
  const std::vector<uint64_t>& begins = history_.begins;
  const uint64_t code = take(column);
  if (code == kFromTime) return history_.time + unzigzag(take(column));
  if (code == kFromLastBegin) return begins.back() + unzigzag(take(column));
  damaged_ |= code - kLastBegin >= begins.size();
  return damaged_ ? 0 : begins[begins.size() - 1 - (code - kLastBegin)];
}

}  // namespace pack

namespace {

// Repeats the calls that the matcher got when the pack was made. An empty block stands for a
// damaged one.
class PackBlocks : public Source {
 public:
  explicit PackBlocks(Matcher& matcher) : matcher_(matcher) {}

  void feed(std::string_view block) override { decoder_.emplace(block); }

  bool fill() override {
    if (!decoder_) return false;
    while (!matcher_.batch.full()) {
      if (!decoder_->next()) {
        if (decoder_->damaged()) ++matcher_.status.damaged, matcher_.lose_all();
        decoder_.reset();
        return false;
      }
      const Record& record = decoder_->record;
      if (record.kind == kLostKind) {
        matcher_.lose(record.stream, record.time);
      } else if (record.kind == kLastTimeKind) {
        matcher_.extend_to(record.time);
        matcher_.note_call(std::min(record.time, static_cast<int64_t>(record.fields.count)));
      } else {
        matcher_.add(record, decoder_->data);
      }
    }
    return true;
  }

 private:
  Matcher& matcher_;
  std::optional<pack::Decoder> decoder_;
};

}  // namespace

std::unique_ptr<Source> open_pack(int64_t ring_start, Matcher& matcher) {
  matcher.status.ring_start = bounded(ring_start);
  return std::make_unique<PackBlocks>(matcher);
}

}  // namespace reader
