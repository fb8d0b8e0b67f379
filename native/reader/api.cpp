#include "api.h"

#include <new>

#include "packed_index.h"
#include "sources.h"

using namespace reader;

struct reader::Scan {
  Matcher matcher;
  std::unique_ptr<Source> source;
};

struct reader::Timeline {
  Lanes lanes;
  std::string encoded;
};

namespace {

template <typename Rows>
Bytes view(const Rows& rows) {
  return {rows.data(), rows.size() * sizeof rows[0]};
}

template <typename Result, typename Work>
Result unless_out_of_memory(Result failure, Work work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return failure;
  }
}

template <typename Open>
Scan* start(const ScanOptions* options, Open open) {
  return unless_out_of_memory<Scan*>(nullptr, [&] {
    std::unique_ptr<Scan> scan(new Scan{Matcher(*options), nullptr});
    scan->source = open(scan->matcher);
    return scan.release();
  });
}

}  // namespace

Scan* pyittbind_reader_open_packed(const ScanOptions* options, const char* path,
                                   int64_t job_start) {
  return start(options,
               [&](Matcher& matcher) { return open_packed_file(path, job_start, matcher); });
}

int64_t pyittbind_reader_ring_start(const char* path) {
  ScanStatus ignored;
  return unless_out_of_memory<int64_t>(-1, [&] { return PackedIndex(path, ignored).ring_start; });
}

Scan* pyittbind_reader_open_sea(const ScanOptions* options, const SeaFileName* files,
                                uint64_t count) {
  return start(options, [&](Matcher& matcher) { return open_sea_folder(files, count, matcher); });
}

Scan* pyittbind_reader_open_live(const ScanOptions* options) {
  return start(options, [](Matcher& matcher) { return std::make_unique<LiveStream>(matcher); });
}

void pyittbind_reader_feed(Scan* scan, const char* bytes, uint64_t size) {
  static_cast<LiveStream&>(*scan->source).feed({bytes, size});
}

void pyittbind_reader_plan_flows(Scan* scan, const uint64_t* outliving, uint64_t outliving_count,
                                 const uint64_t* continued, uint64_t continued_count) {
  scan->matcher.plan_flows({outliving, outliving_count}, {continued, continued_count});
}

int pyittbind_reader_next(Scan* scan, int finish, BatchView* out) {
  return unless_out_of_memory(-1, [&] {
    Matcher& matcher = scan->matcher;
    matcher.start_batch();
    const bool more = scan->source->fill();
    if (!more && finish) matcher.finish();
    const BatchBuffer& batch = matcher.batch;
    *out = {view(batch.tasks), view(batch.records), view(batch.attached), view(batch.sites),
            view(batch.paths), view(batch.data),    matcher.status};
    return int{more};
  });
}

void pyittbind_reader_close(Scan* scan) { delete scan; }

Timeline* pyittbind_reader_open_timeline() { return new (std::nothrow) Timeline; }

int pyittbind_reader_place(Timeline* timeline, Slice* slices, uint64_t count) {
  return unless_out_of_memory(-1, [&] {
    for (Slice* slice = slices; slice != slices + count; ++slice) {
      slice->lane = timeline->lanes.place(*slice);
    }
    return 0;
  });
}

int pyittbind_reader_encode(Timeline* timeline, const Slice* slices, uint64_t count,
                            const char* extras, const uint64_t* bounds, Bytes* out) {
  return unless_out_of_memory(-1, [&] {
    timeline->encoded.clear();
    for (const Slice* slice = slices; slice != slices + count; ++slice) {
      const uint64_t* bound = bounds + slice->extra;
      encode_slice(*slice, {extras + bound[0], bound[1] - bound[0]}, timeline->encoded);
    }
    *out = view(timeline->encoded);
    return 0;
  });
}

void pyittbind_reader_close_timeline(Timeline* timeline) { delete timeline; }
