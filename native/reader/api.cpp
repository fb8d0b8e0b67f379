#include "api.h"

#include <new>

#include "encoder.h"
#include "pack_block.h"
#include "packed_index.h"
#include "sources.h"

using namespace reader;

struct reader::Scan {
  Matcher matcher;
  std::unique_ptr<Source> source;
};

namespace {

template <typename Rows>
Bytes view(const Rows& rows) {
  return {rows.data(), rows.size() * sizeof rows[0]};
}

template <typename Row>
struct RowsIn {
  Bytes bytes;

  const Row* begin() const { return static_cast<const Row*>(bytes.start); }
  const Row* end() const { return begin() + bytes.size / sizeof(Row); }
};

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

Scan* pyittbind_reader_follow_packed(const ScanOptions* options, const char* path) {
  return start(options, [&](Matcher& matcher) { return follow_packed_file(path, matcher); });
}

int64_t pyittbind_reader_ring_start(const char* path) {
  ScanStatus ignored;
  return unless_out_of_memory<int64_t>(-1, [&] { return PackedIndex(path, ignored).ring_start; });
}

Scan* pyittbind_reader_open_sea(const ScanOptions* options, const SeaFileName* files,
                                uint64_t count) {
  return start(options, [&](Matcher& matcher) { return open_sea_folder(files, count, matcher); });
}

Scan* pyittbind_reader_open_pack(const ScanOptions* options, int64_t ring_start) {
  return start(options, [&](Matcher& matcher) { return open_pack(ring_start, matcher); });
}

Scan* pyittbind_reader_open_live(const ScanOptions* options) {
  return start(options, [](Matcher& matcher) { return std::make_unique<LiveStream>(matcher); });
}

int pyittbind_reader_feed(Scan* scan, const char* bytes, uint64_t size) {
  return unless_out_of_memory(-1, [&] {
    scan->source->feed({bytes, size});
    return 0;
  });
}

void pyittbind_reader_plan_flows(Scan* scan, const uint64_t* outliving, uint64_t outliving_count,
                                 const uint64_t* continued, uint64_t continued_count) {
  scan->matcher.plan_flows({outliving, outliving_count}, {continued, continued_count});
}

void pyittbind_reader_set_life(Scan* scan, int64_t until, Evidence evidence) {
  scan->matcher.life = {bounded(until), evidence};
}

int pyittbind_reader_next(Scan* scan, int finish, BatchView* out) {
  return unless_out_of_memory(-1, [&] {
    Matcher& matcher = scan->matcher;
    matcher.start_batch();
    const bool more = scan->source->fill();
    if (!more && finish) scan->source->finish(matcher);
    const BatchBuffer& batch = matcher.batch;
    *out = {view(batch.tasks), view(batch.records),  view(batch.attached),
            view(batch.sites), view(batch.paths),    view(batch.data),
            view(batch.calls), view(batch.kinships), matcher.status};
    return int{more};
  });
}

void pyittbind_reader_view_sites(const Scan* scan, Bytes* out) {
  *out = view(scan->matcher.sites().bytes());
}

void pyittbind_reader_close(Scan* scan) { delete scan; }

pack::Encoder* pyittbind_reader_open_encoder() {
  return unless_out_of_memory<pack::Encoder*>(nullptr, [] { return new pack::Encoder; });
}

int64_t pyittbind_reader_encode_calls(pack::Encoder* encoder, const Record* calls, uint64_t count,
                                      const char* data) {
  return unless_out_of_memory<int64_t>(-1, [&] {
    const Record* call = calls;
    for (; call != calls + count && !encoder->full(); ++call) {
      encoder->add(*call, {data + call->data, call->fields.length});
    }
    return call - calls;
  });
}

int pyittbind_reader_get_column(const pack::Encoder* encoder, uint64_t number, Bytes* out) {
  if (number >= pack::kColumnCount) return 0;
  *out = view(encoder->column(number));
  return 1;
}

void pyittbind_reader_close_encoder(pack::Encoder* encoder) { delete encoder; }

KeyTable* pyittbind_reader_open_keys(uint64_t width) {
  return unless_out_of_memory<KeyTable*>(nullptr, [&] { return new KeyTable(width); });
}

int64_t pyittbind_reader_add_keys(KeyTable* table, const char* keys, const int64_t* sizes,
                                  uint64_t count, int64_t* numbers) {
  return unless_out_of_memory<int64_t>(-1, [&] {
    for (uint64_t index = 0; index < count; ++index) {
      const size_t size = table->width() ? table->width() : static_cast<size_t>(sizes[index]);
      numbers[index] = table->add({keys, size});
      keys += size;
    }
    return static_cast<int64_t>(table->size());
  });
}

int64_t pyittbind_reader_add_paths(KeyTable* table, const Path* paths, uint64_t count,
                                   int64_t* numbers, uint64_t known) {
  return unless_out_of_memory<int64_t>(-1, [&] {
    for (uint64_t index = 0; index < count; ++index) {
      Path path = paths[index];
      if (path.parent) path.parent = static_cast<uint32_t>(numbers[path.parent - 1] + 1);
      numbers[known + index] = table->add(bytes_of(path));
    }
    return static_cast<int64_t>(table->size());
  });
}

void pyittbind_reader_find_keys(const KeyTable* table, const char* keys, uint64_t count,
                                int64_t* numbers) {
  for (uint64_t index = 0; index < count; ++index) {
    numbers[index] = table->find({keys + index * table->width(), table->width()});
  }
}

void pyittbind_reader_view_keys(const KeyTable* table, Bytes* keys, Bytes* ends) {
  *keys = view(table->bytes()), *ends = view(table->ends());
}

void pyittbind_reader_close_keys(KeyTable* table) { delete table; }

Lanes* pyittbind_reader_open_lanes() { return new (std::nothrow) Lanes; }

int pyittbind_reader_place(Lanes* lanes, Slice* slices, uint64_t count) {
  return unless_out_of_memory(-1, [&] {
    for (Slice* slice = slices; slice != slices + count; ++slice)
      slice->lane = lanes->place(*slice);
    return 0;
  });
}

void pyittbind_reader_close_lanes(Lanes* lanes) { delete lanes; }

Encoder* pyittbind_reader_open_exporter(Encoding encoding, int64_t origin) {
  return unless_out_of_memory<Encoder*>(nullptr, [&] {
    if (encoding == Encoding::kPerfetto) return perfetto_encoder().release();
    return (encoding == Encoding::kChrome ? chrome_encoder(origin) : arguments_encoder()).release();
  });
}

int pyittbind_reader_export(Encoder* encoder, const EncoderInput* input, Bytes* out) {
  // A format that repeats a long name for each slice could otherwise fill the memory.
  constexpr size_t kEnoughBytes = 1 << 20;
  return unless_out_of_memory(-1, [&] {
    encoder->start_output();
    const char* label = RowsIn<char>{input->labels}.begin();
    for (uint64_t length : RowsIn<uint64_t>{input->label_lengths}) {
      encoder->add_label({label, length});
      label += length;
    }
    for (const Track& track : RowsIn<Track>{input->tracks}) encoder->add_track(track);
    const char* data = RowsIn<char>{input->data}.begin();
    int count = 0;
    for (const Slice& slice : RowsIn<Slice>{input->slices}) {
      const Argument* first = RowsIn<Argument>{input->arguments}.begin() + slice.first_argument;
      encoder->write_slice(slice, {first, first + slice.arguments, data});
      ++count;
      if (encoder->out.size() > kEnoughBytes) break;
    }
    *out = {encoder->out.data(), encoder->out.size()};
    return count;
  });
}

void pyittbind_reader_close_exporter(Encoder* encoder) { delete encoder; }

Waits* pyittbind_reader_open_waits() { return new (std::nothrow) Waits; }

int pyittbind_reader_pair(Waits* waits, const Step* steps, uint64_t count, int finish,
                          Bytes* periods) {
  return unless_out_of_memory(-1, [&] {
    waits->periods.clear();
    for (const Step* step = steps; step != steps + count; ++step) waits->add(*step);
    if (finish) waits->finish();
    *periods = view(waits->periods);
    return 0;
  });
}

void pyittbind_reader_close_waits(Waits* waits) { delete waits; }
