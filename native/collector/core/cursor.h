// Encodes records of the packed format into zeroed memory.
#pragma once

#include "core/definitions.h"

namespace collector {

// Returns the event's size in bytes as a long record. It never takes more than that.
size_t record_size(const Event& event);

// Returns a bound on record_size that is cheap, because it does not look at the event's fields.
inline size_t max_record_size(const Event& event) {
  return packed::kLongHeaderSize + sizeof event.fields + (event.data.size() + 3) / 4 * 4;
}

class Cursor {
 public:
  // Goes on in other memory. `time` is what the first record's time counts from.
  void move_to(char* start, char* end, uint64_t time) {
    next_ = reinterpret_cast<uint32_t*>(start);
    end_ = reinterpret_cast<uint32_t*>(end);
    time_ = time;
  }

  // Each of these returns false, and writes nothing, if the record does not fit. They use only the
  // forms of version 1.
  bool put(const Event& event);

  bool put_short_begin(uint64_t time, uint64_t domain, uint64_t name) {
    if (!packed::fits_short_handles(domain, name) || !fits_short(time, 2)) return false;
    next_[1] = name << packed::kShortDomainBits | domain;
    publish((time - time_) << packed::kTagBits | packed::kShortBegin, 2, time);
    return true;
  }

  bool put_short_end(uint64_t time) {
    if (!fits_short(time, 1)) return false;
    publish((time - time_) << packed::kTagBits | packed::kShortEnd, 1, time);
    return true;
  }

  // Another thread may call this, and then read the records up to there.
  char* position() const {
    return reinterpret_cast<char*>(__atomic_load_n(&next_, __ATOMIC_ACQUIRE));
  }
  uint64_t time() const { return time_; }
  // Gives up the remaining room, so that the next record does not fit.
  void exhaust() { end_ = next_; }

  // A record is written at `words`, all but its first word, and then published.
  bool has_room(ptrdiff_t words) const { return end_ - next_ >= words; }
  uint32_t* words() const { return next_; }

  // The first word is written last, so a process that is killed leaves no half record.
  void publish(uint32_t first_word, size_t words, uint64_t time) {
    uint32_t* record = next_;
    __atomic_store_n(record, first_word, __ATOMIC_RELEASE);
    __atomic_store_n(&next_, record + words, __ATOMIC_RELEASE);
    time_ = time;
  }

 private:
  bool fits_short(uint64_t time, ptrdiff_t words) const {
    return has_room(words) && time - time_ < packed::kShortDeltaLimit;
  }

  bool put_long(const Event& event);

  uint32_t* next_ = nullptr;
  uint32_t* end_ = nullptr;
  uint64_t time_ = 0;

 public:
  // A record may refer only to these.
  Definitions defined;
};

// Splits an event with long data into records that each fit a chunk, and passes them to `take`. It
// stops and returns false as soon as `take` returns false.
template <class Take>
bool in_pieces(const Event& event, Take take) {
  // A piece must also fit after a ring's repeated begins, which take up to 48 KiB.
  constexpr size_t kPieceSize = 12'000;
  if (event.data.size() <= kPieceSize) return take(event);
  Event piece(Kind::kPiece), last = event;
  piece.time = event.time;
  for (; last.data.size() > kPieceSize; last.data.remove_prefix(kPieceSize)) {
    piece.data = last.data.substr(0, kPieceSize);
    if (!take(piece)) return false;
    last.fields.before = piece.fields.before += kPieceSize;
  }
  return take(last);
}

}  // namespace collector
