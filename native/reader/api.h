// What the reader library exports. pyittbind/_lib.py declares the same functions for ctypes.
//
// If memory runs out, a function that returns a pointer returns NULL, and one that returns an int
// returns -1. Other failures, such as a damaged file, are counted in ScanStatus.
#pragma once

#include <cstdint>

#include "rows.h"
#include "timeline.h"

namespace reader {

// One pass over one recording.
struct Scan;
// The state that a timeline export keeps between calls.
struct Timeline;

struct Bytes {
  const void* start;
  uint64_t size;
};

// The arrays of a BatchBuffer. They are valid until the next call on the same scan.
struct BatchView {
  Bytes tasks, records, attached, sites, paths, data;
  ScanStatus status;
};

}  // namespace reader

#pragma GCC visibility push(default)
extern "C" {

// Each of these three starts a scan, which pyittbind_reader_close ends.
reader::Scan* pyittbind_reader_open_packed(const reader::ScanOptions* options, const char* path,
                                           int64_t job_start);
reader::Scan* pyittbind_reader_open_sea(const reader::ScanOptions* options,
                                        const reader::SeaFileName* files, uint64_t count);
reader::Scan* pyittbind_reader_open_live(const reader::ScanOptions* options);

// Returns the time from which a packed file's ring has kept everything. The latest such time among
// a job's files is the `job_start` for each.
int64_t pyittbind_reader_ring_start(const char* path);

// Gives whole chunks to a live scan. They must stay in memory until pyittbind_reader_next returns
// 0.
void pyittbind_reader_feed(reader::Scan* scan, const char* bytes, uint64_t size);

// Makes a scan that has not read anything yet give each flow of work a lane. The arrays hold the
// sorted `began` of the tasks to which an earlier scan gave kOutlivesParent and kContinued. They
// must stay in memory as long as the scan.
void pyittbind_reader_plan_flows(reader::Scan* scan, const uint64_t* outliving,
                                 uint64_t outliving_count, const uint64_t* continued,
                                 uint64_t continued_count);

// Reads the next batch. Returns 1 if more follows, and 0 for the last. If `finish` is set, the last
// batch also holds the tasks that are still open, marked as unfinished.
int pyittbind_reader_next(reader::Scan* scan, int finish, reader::BatchView* out);

void pyittbind_reader_close(reader::Scan* scan);

reader::Timeline* pyittbind_reader_open_timeline();

// Sets the `lane` of each slice to a lane of its band, counted from 0. See Lanes::place.
int pyittbind_reader_place(reader::Timeline* timeline, reader::Slice* slices, uint64_t count);

// Encodes slices as Perfetto's packets. `out` is valid until the next call. A slice whose `extra`
// is n gets the encoded fields that lie from `bounds[n]` to `bounds[n + 1]` in `extras`.
int pyittbind_reader_encode(reader::Timeline* timeline, const reader::Slice* slices, uint64_t count,
                            const char* extras, const uint64_t* bounds, reader::Bytes* out);

void pyittbind_reader_close_timeline(reader::Timeline* timeline);
}
#pragma GCC visibility pop
