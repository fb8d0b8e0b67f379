// Decodes one .sea file: the records of one thread in one domain.
#pragma once

#include "sea_format.h"
#include "sources.h"

namespace reader {

struct SeaRecord : SeaFormat {
  int64_t time;
  uint8_t type, fields;
  uint64_t id1, id2, parent1, parent2, name, tid, value, function, pid;
  std::string_view data;
};

class SeaFile {
 public:
  SeaFile(const SeaFileName& name, ScanStatus& status);

  // Fills `record`. Returns false at the end of the file, or at a damaged record.
  bool next();
  // Orders the files for merging. At equal times, ends come before begins, and metadata comes last.
  std::pair<int64_t, int> key() const { return {time_, rank_}; }
  int64_t time() const { return time_; }

  const uint32_t domain, tid, cut;
  const bool holds_events, repeats_begins, is_in_ring;
  bool started = false;
  SeaRecord record{};

 private:
  bool have(uint64_t size);
  bool stop(bool damaged);
  void rewind(uint64_t offset);

  const std::string path_;
  ScanStatus& status_;
  uint64_t size_;
  uint64_t offset_ = 0;  // Where the next record starts.
  std::string buffer_;
  std::string start_;  // The first 8 bytes. They change if a ring starts the file again.
  bool replaced_ = false;
  uint64_t buffer_offset_ = 0;
  bool probing_ = true;  // Whether the constructor is looking for the first time in the file.
  int64_t time_ = 0;
  int rank_ = -1;
};

}  // namespace reader
