// What the reader library exports. pyittbind/_lib.py declares the same functions for ctypes.
//
// If memory runs out, a function that returns a pointer returns NULL, and one that returns an int
// returns -1. Other failures, such as a damaged file, are counted in ScanStatus.
#pragma once

#include <cstdint>

#include "rows.h"
#include "timeline.h"
#include "waits.h"

namespace reader {

// One pass over one recording.
struct Scan;
class Encoder;

struct Bytes {
  const void* start;
  uint64_t size;
};

// The arrays of a BatchBuffer. They are valid until the next call on the same scan.
struct BatchView {
  Bytes tasks, records, attached, sites, paths, data;
  ScanStatus status;
};

// What an encoder is given at once: the new labels and tracks, and then slices that may use them.
struct EncoderInput {
  Bytes labels, label_lengths;  // The texts one after another, and a uint64_t for each.
  Bytes tracks, slices, arguments, data;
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

reader::Lanes* pyittbind_reader_open_lanes();
// Sets the `lane` of each slice to a lane of its band, counted from 0. See Lanes::place.
int pyittbind_reader_place(reader::Lanes* lanes, reader::Slice* slices, uint64_t count);
void pyittbind_reader_close_lanes(reader::Lanes* lanes);

// Only Chrome's format uses `origin`, which is the time that it writes as 0.
reader::Encoder* pyittbind_reader_open_exporter(reader::Encoding encoding, int64_t origin);
// Takes all labels and tracks, and as many slices as give about a megabyte. Returns the number of
// those slices. `out` is valid until the next call.
int pyittbind_reader_export(reader::Encoder* encoder, const reader::EncoderInput* input,
                            reader::Bytes* out);
void pyittbind_reader_close_exporter(reader::Encoder* encoder);

reader::Waits* pyittbind_reader_open_waits();
// Gives the periods that these steps end. If `finish` is set, the waits that are still open follow.
// `periods` is valid until the next call.
int pyittbind_reader_pair(reader::Waits* waits, const reader::Step* steps, uint64_t count,
                          int finish, reader::Bytes* periods);
void pyittbind_reader_close_waits(reader::Waits* waits);
}
#pragma GCC visibility pop
