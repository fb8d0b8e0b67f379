// Turns calls into the columns of one block of a pack, and back. docs/format.md specifies them.
// Python compresses the columns, and writes the rest of the file.
//
// The encoding puts like values side by side, and stores each as its difference from a prediction,
// since a general compressor finds neither of these by itself.
#pragma once

#include <array>
#include <iterator>

#include "key_table.h"
#include "rows.h"

namespace reader::pack {

using packed::Fields;

// What the calls that one line of a program makes have in common.
struct Shape {
  uint64_t kind, stream, tid, domain, name, type, track, flags;
  uint64_t present;  // A bit for each of the varying fields that is not 0, and then kHasShown.
};
inline constexpr size_t kShapeWords = sizeof(Shape) / sizeof(uint64_t);

// The fields that are stored for each call. The first two refer to a task by its `began`.
inline constexpr uint64_t Fields::* kVarying[] = {
    &Fields::began, &Fields::within,  &Fields::within_tid, &Fields::at,
    &Fields::id1,   &Fields::id2,     &Fields::other1,     &Fields::other2,
    &Fields::value, &Fields::address, &Fields::start,      &Fields::index,
    &Fields::count, &Fields::bytes,   &Fields::path_bytes, &Fields::length};
inline constexpr size_t kVaryingCount = std::size(kVarying), kReferences = 2;
// A shape has five of the other fields. The sixth is `before`, which only the pieces of a file
// need.
static_assert(kVaryingCount + 6 == packed::kFieldCount);
// The call's `shown` is not what `usual_shown` gives.
inline constexpr uint64_t kHasShown = uint64_t{1} << kVaryingCount;

enum Column : size_t { kShapeNumbers, kShapes, kTimeClasses, kTimeBits, kData, kShown, kFields };
inline constexpr size_t kColumnCount = kFields + kVaryingCount;

inline constexpr size_t kMaxShapes = 1 << 14;

// How a reference starts. A higher number counts back among the block's begins.
enum Reference : uint64_t { kFromTime, kFromLastBegin, kLastBegin };

// A residual of time below this is its own class. A larger one is classed by its top three bits.
inline constexpr uint64_t kSmallResiduals = 8;

inline uint64_t zigzag(uint64_t difference) { return difference << 1 ^ -(difference >> 63); }
inline uint64_t unzigzag(uint64_t code) { return code >> 1 ^ -(code & 1); }

inline int64_t usual_shown(const Record& record) {
  const Fields& fields = record.fields;
  if (fields.at) return static_cast<int64_t>(fields.at);
  return fields.flags & packed::kCarried ? static_cast<int64_t>(fields.began) : record.time;
}

// What the encoder and the decoder both know of the block's earlier calls.
struct History {
  using Values = std::array<uint64_t, kVaryingCount>;

  // Returns the predicted time since the previous call, for a call of this shape.
  uint64_t predict(uint32_t shape) {
    recent_shapes = recent_shapes << 16 | (shape & 0xffff);
    estimate = &estimates[recent_shapes * 0x9e3779b97f4a7c15 >> 48];
    return *estimate;
  }
  // Moves the estimate towards the true time, but so little that one long task does not spoil it.
  void learn(uint64_t elapsed) {
    const int64_t actual = static_cast<int64_t>(std::min<uint64_t>(elapsed, UINT32_MAX));
    const int64_t old = *estimate, limit = old / 4 + 4;
    *estimate = static_cast<uint32_t>(old ? old + std::min(actual - old, limit) / 4 : actual);
    time += elapsed;
  }

  uint64_t time = 0;
  uint64_t recent_shapes = 0;  // The low 16 bits of the numbers of the last four.
  std::vector<uint32_t> estimates = std::vector<uint32_t>(1 << 16);
  uint32_t* estimate = nullptr;
  Values latest{};               // Of any shape. A new shape starts from these.
  std::vector<Values> by_shape;  // The latest values of each shape.
  Shape last_new_shape{};
  std::vector<uint64_t> begins = {0};  // The `began` of each begin.
};

class Encoder {
 public:
  void add(const Record& record, std::string_view data);
  // Whether the block should end here, so that reading it takes little memory.
  bool full() const;
  const std::string& column(size_t number) const { return columns_[number]; }

 private:
  void put(size_t column, uint64_t number);
  void put_shape(const Shape& shape);
  void put_time(uint64_t residual);
  void put_reference(size_t column, uint64_t began);

  std::array<std::string, kColumnCount> columns_;
  History history_;
  KeyTable shapes_{sizeof(Shape)};
  // A cache of positions in `history_.begins`, by a hash of the `began`.
  std::vector<uint32_t> begin_positions_ = std::vector<uint32_t>(1 << 16);
  unsigned free_bits_ = 0;  // In the last byte of kTimeBits.
  size_t size_ = 0;
};

class Decoder {
 public:
  // `block` holds the size of each column as a u32, and then the columns.
  explicit Decoder(std::string_view block);

  // Sets `record` and `data`. Returns false at the end of the block, or if it makes no sense.
  bool next();
  bool damaged() const { return damaged_; }

  Record record;
  std::string_view data;

 private:
  uint64_t take(size_t column);
  uint32_t take_shape();
  uint64_t take_time();
  uint64_t take_reference(size_t column);

  std::array<std::string_view, kColumnCount> columns_;
  History history_;
  std::vector<Shape> shapes_;
  size_t bits_taken_ = 0;
  bool damaged_ = false;
};

}  // namespace reader::pack
