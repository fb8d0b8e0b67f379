#include <cstring>

#include "matcher.h"
#include "pack_block.h"

namespace reader::pack {
namespace {

size_t cache_slot(uint64_t began) { return began * 0x9e3779b97f4a7c15 >> 48; }

}  // namespace

void Encoder::add(const Record& record, std::string_view data) {
  const Fields& fields = record.fields;
  Shape shape{record.kind,  record.stream, record.tid, fields.domain, fields.name, fields.type,
              fields.track, fields.flags,  0};
  for (size_t field = 0; field < kVaryingCount; ++field) {
    shape.present |= uint64_t{fields.*kVarying[field] != 0} << field;
  }
  if (record.shown != usual_shown(record)) shape.present |= kHasShown;
  const uint32_t number = shapes_.add(bytes_of(shape));
  if (number == history_.by_shape.size()) {
    put_shape(shape);
  } else {
    put(kShapeNumbers, number + 1);
  }

  const uint64_t elapsed = static_cast<uint64_t>(record.time) - history_.time;
  put_time(zigzag(elapsed - history_.predict(number)));
  history_.learn(elapsed);

  for (uint64_t bits = shape.present & ~kHasShown; bits; bits &= bits - 1) {
    const auto field = static_cast<size_t>(__builtin_ctzll(bits));
    const uint64_t value = fields.*kVarying[field];
    uint64_t& latest = history_.by_shape[number][field];
    if (field < kReferences) {
      put_reference(kFields + field, value);
    } else {
      put(kFields + field, zigzag(value - latest));
    }
    history_.latest[field] = latest = value;
  }
  if (shape.present & kHasShown) {
    put(kShown, zigzag(static_cast<uint64_t>(record.shown) - history_.time));
  }
  columns_[kData] += data;
  size_ += data.size();
  if (is_begin(record)) {
    begin_positions_[cache_slot(identity(record))] = static_cast<uint32_t>(history_.begins.size());
    history_.begins.push_back(identity(record));
  }
}

bool Encoder::full() const {
  return size_ >= 4 << 20 || columns_[kTimeClasses].size() >= 1 << 20 ||
         shapes_.size() == kMaxShapes;
}

void Encoder::put(size_t column, uint64_t number) {
  for (; number >= 0x80; number >>= 7, ++size_)
    columns_[column] += static_cast<char>(number | 0x80);
  columns_[column] += static_cast<char>(number), ++size_;
}

void Encoder::put_shape(const Shape& shape) {
  put(kShapeNumbers, 0);
  uint64_t words[kShapeWords], previous[kShapeWords];
  std::memcpy(words, &shape, sizeof shape);
  std::memcpy(previous, &history_.last_new_shape, sizeof shape);
  for (size_t word = 0; word < kShapeWords; ++word) {
    put(kShapes, zigzag(words[word] - previous[word]));
  }
  history_.last_new_shape = shape;
  history_.by_shape.push_back(history_.latest);
}

// The low bits of a time are noise, which is stored as it is. Only the class can be compressed.
void Encoder::put_time(uint64_t residual) {
  unsigned count = residual < kSmallResiduals ? 0 : 61 - __builtin_clzll(residual);
  columns_[kTimeClasses] += static_cast<char>(4 * count + (residual >> count));
  std::string& bits = columns_[kTimeBits];
  while (count) {
    if (!free_bits_) bits += '\0', free_bits_ = 8;
    const unsigned taken = std::min(count, free_bits_);
    bits.back() |= static_cast<char>((residual & ((1u << taken) - 1)) << (8 - free_bits_));
    residual >>= taken, count -= taken, free_bits_ -= taken;
  }
}

void Encoder::put_reference(size_t column, uint64_t began) {
  const std::vector<uint64_t>& begins = history_.begins;
  if (const size_t position = begin_positions_[cache_slot(began)]; begins[position] == began) {
    return put(column, kLastBegin + begins.size() - 1 - position);
  }
  // A packed file identifies a task by the time of its begin, and a SEA folder's reader by a count.
  const uint64_t from_time = zigzag(began - history_.time),
                 from_last = zigzag(began - begins.back());
  put(column, from_time <= from_last ? kFromTime : kFromLastBegin);
  put(column, std::min(from_time, from_last));
}

}  // namespace reader::pack
