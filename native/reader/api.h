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
class KeyTable;
namespace pack {
class Encoder;
}

struct Bytes {
  const void* start;
  uint64_t size;
};

// The arrays of a BatchBuffer. They are valid until the next call on the same scan.
struct BatchView {
  Bytes tasks, records, attached, sites, paths, data, calls, kinships;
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

// Each of these starts a scan, which pyittbind_reader_close ends.
reader::Scan* pyittbind_reader_open_packed(const reader::ScanOptions* options, const char* path,
                                           int64_t job_start);
reader::Scan* pyittbind_reader_open_sea(const reader::ScanOptions* options,
                                        const reader::SeaFileName* files, uint64_t count);
reader::Scan* pyittbind_reader_open_pack(const reader::ScanOptions* options, int64_t ring_start);
reader::Scan* pyittbind_reader_open_live(const reader::ScanOptions* options);
// This one can be read again and again. followed_file.cpp says what it gives.
reader::Scan* pyittbind_reader_follow_packed(const reader::ScanOptions* options, const char* path);

// Returns the time from which a packed file's ring has kept everything. The latest such time among
// a job's files is the `job_start` for each.
int64_t pyittbind_reader_ring_start(const char* path);

// Gives whole chunks to a live scan, or a block to the scan of a pack. They must stay in memory
// until pyittbind_reader_next returns 0.
int pyittbind_reader_feed(reader::Scan* scan, const char* bytes, uint64_t size);

// Makes a scan that has not read anything yet give each flow of work a lane. The arrays hold the
// sorted `began` of the tasks to which an earlier scan gave kOutlivesParent and kContinued. They
// must stay in memory as long as the scan.
void pyittbind_reader_plan_flows(reader::Scan* scan, const uint64_t* outliving,
                                 uint64_t outliving_count, const uint64_t* continued,
                                 uint64_t continued_count);

// Says that the process was alive at the time `until`, so that what it left open lasts that long.
void pyittbind_reader_set_life(reader::Scan* scan, int64_t until, reader::Evidence evidence);

// Reads the next batch. Returns 1 if more follows, and 0 for the last. If `finish` is set, the last
// batch also holds the tasks that are still open, marked as unfinished.
int pyittbind_reader_next(reader::Scan* scan, int finish, reader::BatchView* out);

// Gives every site so far. The result is valid until the next call on the scan.
void pyittbind_reader_view_sites(const reader::Scan* scan, reader::Bytes* out);

void pyittbind_reader_close(reader::Scan* scan);

// An encoder makes one block of a pack.
reader::pack::Encoder* pyittbind_reader_open_encoder();
// Adds calls, which point into `data`, until the block is full. Returns how many it took.
int64_t pyittbind_reader_encode_calls(reader::pack::Encoder* encoder, const reader::Record* calls,
                                      uint64_t count, const char* data);
// Returns 0 if there is no column of this number, and otherwise 1.
int pyittbind_reader_get_column(const reader::pack::Encoder* encoder, uint64_t number,
                                reader::Bytes* out);
void pyittbind_reader_close_encoder(reader::pack::Encoder* encoder);

reader::KeyTable* pyittbind_reader_open_keys(uint64_t width);
// Sets `numbers` to those of `count` keys, which lie one after another. `sizes` is used only if the
// table has no fixed width. Returns how many keys the table now has.
int64_t pyittbind_reader_add_keys(reader::KeyTable* table, const char* keys, const int64_t* sizes,
                                  uint64_t count, int64_t* numbers);
// The same for a table whose keys are paths. `numbers` holds the results for `known` earlier paths,
// to which `parent` refers, and gets those for these. In the table, `parent` refers to its own
// keys.
int64_t pyittbind_reader_add_paths(reader::KeyTable* table, const reader::Path* paths,
                                   uint64_t count, int64_t* numbers, uint64_t known);
// For a table with a fixed width. A key that it does not have gets the number -1.
void pyittbind_reader_find_keys(const reader::KeyTable* table, const char* keys, uint64_t count,
                                int64_t* numbers);
// Gives all keys, and where each ends unless they have a fixed width. Valid until a key is added.
void pyittbind_reader_view_keys(const reader::KeyTable* table, reader::Bytes* keys,
                                reader::Bytes* ends);
void pyittbind_reader_close_keys(reader::KeyTable* table);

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
