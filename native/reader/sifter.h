// Picks the few records of a chunk that say what is going on at its end. Tasks that begin and end
// within the chunk are passed over, which is many times quicker than matching them.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "chunk.h"

namespace reader {

// One sifter serves all chunks of a file, since it remembers which names are those of steps.
class Sifter {
 public:
  // Reads the records that start from `place` up to the offset `limit`, and moves `place` past
  // them. `kept` gets, in their order: definitions, thread names, the begins and ends that have no
  // partner here, the arguments of open tasks, the last few steps, and each thread's last sample.
  // Returns the time of the last event that the chunk's own thread caused, or 0.
  int64_t sift(ChunkDecoder& decoder, ChunkPlace& place, size_t limit,
               std::vector<ChunkPlace>& kept);

  // Spans that began up to this time are never passed over. A ring's repeat of such a begin stands
  // for the original, and so needs the end.
  uint64_t keeps_spans_until = 0;

 private:
  struct Begun {
    ChunkPlace place;
    int64_t began;
    uint32_t first_argument;  // In `arguments_`.
    bool is_step;
  };
  struct SpanRecord {
    ChunkPlace place;
    uint64_t began;
    uint32_t begin;  // The position in `spans_` of its span's begin.
    bool has_ended;  // Only in a begin.
  };

  void skip_short_records(std::string_view chunk, ChunkPlace& place);
  // Returns whether the record is an event of the chunk's own thread.
  bool take(const Record& record, std::string_view data, ChunkPlace place);
  void take_argument(const packed::Fields& fields, ChunkPlace place);
  void begin_task(ChunkPlace place, int64_t began, uint64_t name);
  void end_task(ChunkPlace place, bool is_withdrawn);
  SpanRecord* find_span(uint64_t began);
  uint32_t& slot_of(uint64_t began);
  void keep_open_tasks();
  void keep_the_rest();

  std::vector<ChunkPlace>* kept_ = nullptr;
  std::vector<Begun> stack_;
  std::vector<ChunkPlace> arguments_;
  std::vector<SpanRecord> spans_;
  // Positions in `spans_`, by a hash of `began`. A span that is not found here is simply kept.
  std::array<uint32_t, 1024> span_slots_{};
  // The begin and end of the latest steps. pyittbind/trace/_analysis/doing.py uses as many.
  std::array<std::array<ChunkPlace, 2>, 16> steps_{};
  size_t step_count_ = 0;
  // The last sample of each thread by its id, and the last pulse under the id 0.
  std::map<uint64_t, ChunkPlace> samples_;
  // A text may have an index that counts from 1, and also one that is its hash.
  uint64_t step_name_ = UINT64_MAX, hashed_step_name_ = UINT64_MAX;
};

}  // namespace reader
