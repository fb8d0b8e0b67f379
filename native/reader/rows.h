// What the reader hands to Python. pyittbind/trace/_layouts.py declares the same layouts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "packed_format.h"

namespace reader {

// Times are held to this size, so that no sum or difference of them overflows.
inline constexpr int64_t kTimeLimit = int64_t{1} << 61;

inline int64_t bounded(int64_t time) { return std::clamp(time, -kTimeLimit, kTimeLimit); }

// Beside packed::Flag, in `fields.flags`.
enum RecordFlag : uint64_t {
  kOutsideWindow = uint64_t{1} << 32,  // Passed on only for the name it gives.
  kBeginLost = uint64_t{1} << 33,      // An end that also stands for its begin, at `start`.
};

// A record of either format, in the packed format's terms.
struct Record {
  int64_t time = 0;   // When the call was made.
  int64_t shown = 0;  // Where it lies on the timeline.
  uint32_t kind = 0, stream = 0, tid = 0;
  uint32_t order = 0;  // Among the tasks and records of its batch.
  uint64_t data = 0;   // Where its `fields.length` bytes start in the batch's data.
  packed::Fields fields;

  bool is(packed::Kind other) const { return kind == static_cast<uint32_t>(other); }
  void become(packed::Kind other) { kind = static_cast<uint32_t>(other); }
};
static_assert(sizeof(Record) == 216);

enum Naming : uint32_t { kByHandle, kByAddress, kNameLost };

// What tasks of one name have in common. Sites count from 0.
struct Site {
  uint64_t name, domain;
  uint32_t kind;  // A packed::SpanType; a task on a thread has kTrackTask's number.
  uint32_t naming;

  bool operator==(const Site& other) const {
    return name == other.name && domain == other.domain && kind == other.kind &&
           naming == other.naming;
  }
};
static_assert(sizeof(Site) == 24);

// A node of the call tree. Paths count from 1.
struct Path {
  uint32_t parent, site;
};

enum TaskFlag : uint32_t {
  kUnfinished = 1,
  kBeganBefore = 2,
  kIrregular = 4,  // It may overlap its thread's other tasks without nesting.
  kClipped = 8,    // Its start was moved to that of the window.
};

struct Task {
  int64_t start, duration, self;
  uint64_t began;
  uint64_t id1, id2, parent1, parent2;
  uint32_t site, path, tid, track, depth, group, flags, order;
  uint32_t first_attached, attached;  // Its stack, metadata and relations.
};
static_assert(sizeof(Task) == 104);

enum class Depth : int64_t {
  kSkim,  // Leaves out the tasks on threads, which is most of the work.
  kTasks,
  kCallTree,
};

struct ScanOptions {
  int64_t offset;    // Added to every time.
  int64_t from, to;  // The window, after the offset. It excludes `to`.
  Depth depth;
};

// Totals since the start of the scan.
struct ScanStatus {
  int64_t first = kTimeLimit, last = -kTimeLimit;
  int64_t ring_start = 0;
  int64_t bytes_read = 0;
  int64_t damaged = 0, overtaken = 0, truncated = 0, too_deep = 0, backwards = 0;
  int64_t error_number = 0;
};

struct Batch {
  std::vector<Task> tasks;
  std::vector<Record> records, attached;
  std::vector<Site> sites;  // Only the new ones, and likewise the paths.
  std::vector<Path> paths;
  std::string data;
  size_t records_read = 0;

  bool full() const {
    // Small enough for the processor's cache, and for Python to see Ctrl-C.
    return tasks.size() + records.size() + attached.size() >= 8192 || data.size() > 4 << 20 ||
           records_read > 1 << 20;
  }
  uint32_t next_order() const { return static_cast<uint32_t>(tasks.size() + records.size()); }
  void clear() {
    tasks.clear(), records.clear(), attached.clear(), sites.clear(), paths.clear(), data.clear();
    records_read = 0;
  }
};

}  // namespace reader
