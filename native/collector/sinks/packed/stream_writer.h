// Writes one stream of a packed file: a thread's events, each after the definitions that it needs.
#pragma once

#include "core/thread.h"
#include "sinks/packed/packed_file.h"

namespace collector {

class StreamWriter final : public Writer {
 public:
  // `thread` is null for the stream of the cuts.
  StreamWriter(std::shared_ptr<PackedFile> file, uint32_t stream, Thread* thread, const Sink* sink);
  ~StreamWriter() override { file_->retire_chunk(place_, place_.cursor.time()); }

  bool write(const Event& event) override;

 private:
  void lend_cursor();
  bool write_with_definitions(const Event& event);
  void start_afresh(bool ring, uint64_t time);
  void append_opening(uint64_t time);
  bool put_records();
  bool next_chunk(uint64_t time, size_t room);
  size_t size_of_records(size_t first = 0) const;

  std::shared_ptr<PackedFile> file_;
  Thread* thread_;
  const Sink* sink_;
  packed::ChunkHeader next_{};
  PackedFile::Place place_;
  // What is about to be written, and the spans that those records point into.
  std::vector<Event> records_;
  std::vector<Span> spans_;
  // The current chunk is a ring's: it can be read without the earlier ones.
  bool stands_alone_ = false;
};

}  // namespace collector
