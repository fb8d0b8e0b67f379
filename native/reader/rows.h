// The structs that pass between the reader and Python. pyittbind/trace/_read/layouts.py and
// pyittbind/_lib.py declare the same layouts, and tests compare them with these.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "packed_format.h"
#include "windows.h"

namespace reader {

// Times are clamped to this many nanoseconds either side of 0, so that no sum or difference of them
// overflows.
inline constexpr int64_t kTimeLimit = int64_t{1} << 61;

inline int64_t bounded(int64_t time) { return std::clamp(time, -kTimeLimit, kTimeLimit); }

// Flags that the reader adds to those of packed::Flag, in `fields.flags`.
enum RecordFlag : uint64_t {
  // The record lies outside the window, but gives a sync object a name that is needed inside it.
  kOutsideWindow = uint64_t{1} << 32,
  // The record is an end whose begin is missing. The task is taken to have begun at `start`.
  kBeginLost = uint64_t{1} << 33,
  // FlowLanes attaches a relation with one of these flags to a task that is not drawn under its
  // parent, and to that parent. `value` is the number of the arrow between them, or 0 for none. On
  // the child, `index` is the parent's site.
  kFromParent = uint64_t{1} << 34,
  kToChild = uint64_t{1} << 35,
  // A pack holds this record, or the task of this begin, only because selected ones depend on it.
  kHidden = uint64_t{1} << 36,
};

// Two more values of packed::Kind, for calls in a pack. The first reports a gap in a stream. The
// second has the time at which the process was last known alive, until which open tasks last. Its
// `count` is the time of the last event, which a selection may have left out.
inline constexpr uint32_t kLostKind = 256, kLastTimeKind = 257;

// A row of this kind says that a sample was taken. The sample itself follows once it has ended,
// with the same `time`. Its `count` is then its duration, its `start` the time of the record that
// ended it, its `value` the sampler's period, and its `bytes` the latest pulse's `type`.
inline constexpr uint32_t kSampleStartKind = 258;

// One more packed::DataType, for metadata from a SEA folder, which does not say if it is text.
inline constexpr uint64_t kTextOrBytes = 11;

// A decoded record. Those of a SEA folder are translated into the packed format's kinds and fields.
struct Record {
  int64_t time = 0;   // When the call was made.
  int64_t shown = 0;  // Its time on the timeline, which the caller may have chosen.
  uint32_t kind = 0, stream = 0, tid = 0;
  uint32_t order = 0;  // Its position among the tasks and records of its batch.
  uint64_t data = 0;   // Where its `fields.length` bytes start in the batch's data.
  packed::Fields fields;

  bool is(packed::Kind other) const { return kind == static_cast<uint32_t>(other); }
  void become(packed::Kind other) { kind = static_cast<uint32_t>(other); }
};
static_assert(sizeof(Record) == 216);

// What the `name` of a site holds: the number of a name, the address of a function, or nothing.
enum Naming : uint32_t { kByHandle, kByAddress, kNameLost };

// The kind, domain and name that many tasks share. Sites are numbered from 0.
struct Site {
  uint64_t name, domain;
  uint32_t kind;  // A packed::SpanType. A task on a thread also has kTrackTask.
  uint32_t naming;

  bool operator==(const Site& other) const {
    return name == other.name && domain == other.domain && kind == other.kind &&
           naming == other.naming;
  }
};
static_assert(sizeof(Site) == 24);

// A node of the call tree. Paths are numbered from 1, and a `parent` of 0 means none.
struct Path {
  uint32_t parent, site;
};

enum TaskFlag : uint32_t {
  kUnfinished = 1,
  kBeganBefore = 2,
  kIrregular = 4,  // It may overlap its thread's other tasks without nesting.
  kClipped = 8,    // Its start was moved to the start of the window.
  // It, or a task that it is nested in, has a place in the flow of work that its thread's stack
  // does not show.
  kInFlow = 16,
  kOutlivesParent = 32,
  kContinued = 64,    // It began on a thread's stack, and went on as a span.
  kOnFlowLane = 128,  // Its `track` holds the number of a lane. Only FlowLanes sets this.
  kHiddenTask = 256,  // Its begin has kHidden, or its end has kWithdrawn.
  kGuestTask = 512,   // Its begin has kGuest.
};

// A begin and its end, matched.
struct Task {
  int64_t start, duration, self;
  uint64_t began;  // Identifies it within its thread or, if it is a span, within the process.
  uint64_t id1, id2, parent1, parent2;
  uint64_t group;  // The number of its task group's name, which may be a hash.
  uint32_t site, path, tid, track, depth, flags, order;
  // Where its stack, metadata and relations start in the batch's `attached`, and their number.
  uint32_t first_attached, attached;
  uint32_t outer;  // The low half of its parent's `began`, or 0.
};
static_assert(sizeof(Task) == 112);

enum class Depth : int64_t {
  kSkim,   // Leaves out the tasks on threads and their metadata, which is most of the work.
  kTasks,  // Gives a task's metadata only along with the task. So does kCallTree.
  kCallTree,
  kEvents,  // Also gives that metadata as records, at the time of its call.
  // Also gives the records as the matcher got them, which is what a pack stores. These are the
  // calls. Each task has a number, which is its `path` and the `order` of its calls. The `order` of
  // a row of `records` is its position among the calls.
  kCalls,
};

// With Depth::kCalls, this says that `task` lies directly under `other`, on a stack or in the flow
// of work. With `is_alias`, it says that `task` is only another number for `other`.
struct Kinship {
  uint32_t task, other, is_alias;
};

struct ScanOptions {
  int64_t offset;  // Added to every time.
  // The windows of time to read, with the offset added.
  const Window* windows;
  uint64_t window_count;
  Depth depth;
};

// Where the knowledge comes from that a process was alive at some time.
enum class Evidence : int64_t {
  kRecorded,  // The file's header has that time.
  // It holds its lock now, and shares our clock. Records from after that time are left out, so that
  // every pass over every file sees the same moment.
  kOwnClock,
  // It holds its lock now, and the time assumes that its host's wall clock agrees with ours.
  kWallClock,
};

struct Life {
  int64_t until = 0;  // On the recording's own clock.
  Evidence evidence = Evidence::kRecorded;
};

// One file of a SEA folder.
struct SeaFileName {
  const char* path;
  uint32_t domain, tid;
  uint32_t cut;     // A number for the cut's name, or 0 before any cut.
  uint32_t events;  // Whether its overlapped tasks stand for ITT's events.
  // Whether it holds copies of the begins that a ring has overwritten, of tasks that are still
  // open.
  uint32_t repeats_begins;
};

// Totals since the start of the scan.
struct ScanStatus {
  int64_t first = kTimeLimit, last = -kTimeLimit;
  int64_t ring_start = 0;  // If a ring has dropped earlier events: the time from which it has all.
  int64_t bytes_read = 0;
  // How often each problem was met. `overtaken` means that a ring overwrote what was being read.
  int64_t damaged = 0, overtaken = 0, truncated = 0, too_deep = 0, backwards = 0;
  int64_t doubtful_names = 0;  // Definitions that were taken from a chunk with a wrong checksum.
  int64_t error_number = 0;
  int64_t has_flows = 0;  // Whether any begin has said which task it lies within.
  // The time of the last event or pulse, and the time at which the process was last known alive.
  // They are set with the last batch, whatever the windows.
  int64_t last_record = 0, last_alive = 0;
};

// Collects rows until there are enough to hand to Python.
struct BatchBuffer {
  std::vector<Task> tasks;
  std::vector<Record> records, attached, calls;
  std::vector<Kinship> kinships;
  std::vector<Site> sites;  // `sites` and `paths` hold only those that are new in this batch.
  std::vector<Path> paths;
  std::string data;
  size_t records_read = 0;

  bool full() const {
    // Keep a batch small enough to fit in the CPU's cache, and for Python to notice Ctrl-C soon.
    return tasks.size() + records.size() + attached.size() + calls.size() >= 8192 ||
           data.size() > 4 << 20 || records_read > 1 << 20;
  }
  uint32_t next_order() const {
    return static_cast<uint32_t>(calls.empty() ? tasks.size() + records.size() : calls.size() - 1);
  }
  void clear() {
    tasks.clear(), records.clear(), attached.clear(), sites.clear(), paths.clear(), data.clear();
    calls.clear(), kinships.clear();
    records_read = 0;
  }
};

}  // namespace reader
