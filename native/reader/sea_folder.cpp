// Reads one process's SEA folder, and translates its records into those of the packed format.
#include <deque>
#include <tuple>

#include "collector_tasks.h"
#include "file.h"
#include "merge.h"
#include "sea_file.h"
#include "sea_spans.h"

namespace reader {
namespace {

using namespace packed;

constexpr uint64_t kDouble = 8;
constexpr uint64_t kTaskScope = 4;

// The position of `word` among `words`, or their number.
template <size_t kCount>
uint64_t position(std::string_view word, const char* const (&words)[kCount]) {
  return static_cast<uint64_t>(std::find(words, words + kCount, word) - words);
}

// Gives a generated id back the `d1` that it had before our collector mixed `d2` into it.
uint64_t first_half(uint64_t d1, uint64_t d2) {
  return d1 - d2 * SeaFormat::kIdMixer == PYITTBIND_GENERATED_ID ? PYITTBIND_GENERATED_ID : d1;
}

// Returns whether a span's end may lie in another thread's file. If it cannot, an end there has
// lost its own begin, to a ring or a pause, and must not close this span.
bool may_end_elsewhere(const SeaFile& file) {
  const SeaRecord& begin = file.record;
  // Both collectors keep an overlapped task's end with its begin. SEA's macro for a region around a
  // scope makes the id from the name's handle.
  if (begin.type == SeaRecord::kOverlappedBegin) return !file.is_in_ring;
  return !begin.name || begin.id2 != begin.name;
}

class SeaFolder : public Source {
 public:
  SeaFolder(const SeaFileName* files, size_t count, Matcher& matcher);
  bool fill() override;

 private:
  // Tasks nest within one domain, on one thread or one track. This holds those three.
  using Nest = std::tuple<uint32_t, uint32_t, uint64_t>;
  struct Begun {
    uint64_t began, id1, id2;
    int64_t time;
  };

  void translate(const SeaFile& file);
  void note_cut(const SeaFile& file);
  uint64_t track_number(const SeaRecord& sea);
  void find_flow_parent(Record& record);
  void begin_task(const SeaRecord& sea, Record& record);
  void end_task(Record& record);
  void begin_span(const SeaFile& file, Record& record);
  void end_span(const SeaRecord& sea, Record& record);
  void add_metadata(const SeaRecord& sea, Record& record);
  void add_object_state(const SeaRecord& sea, Record& record);
  void put_on_task(Record& record, uint64_t began);
  void mark_if_out_of_order(Record& record, bool is_begin);
  void mark_begin_lost(Record& record);
  void add(Record& record, Kind kind, std::string_view data = {});

  static Nest nest_of(const Record& record) {
    const uint64_t track = record.fields.track;
    return {record.fields.domain, track ? 0 : record.tid, track};
  }
  static SeaSpans::Place place_of(const Record& record) {
    return {record.tid, record.fields.track};
  }

  Matcher& matcher_;
  std::deque<SeaFile> files_;
  Merge<SeaFile> merge_;
  uint64_t last_began_ = 0;
  std::map<Nest, std::vector<Begun>> tasks_;
  SeaSpans spans_;
  // The `began` of each open overlapped task that has a generated id, by the id's second half.
  std::unordered_map<uint64_t, uint64_t> generated_;
  std::multimap<SeaSpans::Key, Record> early_ends_;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> tracks_;
  std::map<std::pair<uint64_t, uint32_t>, int64_t> first_times_;  // By domain and thread.
  std::unordered_map<uint32_t, int64_t> thread_times_;
  uint32_t cut_ = 0;
  int64_t latest_ = 0;
  bool after_marker_ = false;
};

SeaFolder::SeaFolder(const SeaFileName* files, size_t count, Matcher& matcher) : matcher_(matcher) {
  for (size_t index = 0; index < count; ++index) {
    merge_.add(files_.emplace_back(files[index], matcher.status));
  }
}

bool SeaFolder::fill() {
  while (!merge_.empty()) {
    if (matcher_.batch.full()) return true;
    SeaFile& file = merge_.first();
    if (file.started) {
      translate(file);
    } else if (file.time()) {
      first_times_.try_emplace({file.domain, file.tid}, file.time());
    }
    file.started = true;
    merge_.update(file.next());
  }
  for (auto& [key, end] : early_ends_) {
    mark_begin_lost(end);
    add(end, Kind::kSpanEnd);
  }
  early_ends_.clear();
  return false;
}

void SeaFolder::add(Record& record, Kind kind, std::string_view data) {
  record.become(kind);
  matcher_.add(record, data.substr(0, kMaxData));
}

void SeaFolder::translate(const SeaFile& file) {
  const SeaRecord& sea = file.record;
  note_cut(file);
  Record record;
  record.shown = sea.type == SeaRecord::kMetadata && sea.id1 ? file.time() : sea.time;
  record.time = std::max<int64_t>(record.shown, 0);
  record.stream = record.tid = file.tid;
  Fields& fields = record.fields;
  fields.domain = file.domain, fields.name = sea.name, fields.address = sea.function;
  if (sea.id2 != SeaRecord::kMadeUpId)
    fields.id1 = first_half(sea.id1, sea.id2), fields.id2 = sea.id2;
  fields.other1 = first_half(sea.parent1, sea.parent2), fields.other2 = sea.parent2;
  fields.track = track_number(sea);
  if (sea.data.size() > kMaxData) fields.flags = kTruncated;
  if (file.repeats_begins) fields.flags |= kCarried;

  switch (sea.type) {
    case SeaRecord::kTaskBegin:
      return begin_task(sea, record);
    case SeaRecord::kTaskEnd:
      return end_task(record);
    case SeaRecord::kOverlappedBegin:
    case SeaRecord::kOverlappedEnd:
      fields.type = file.holds_events ? kEvent : kOverlapped;
      return sea.type == SeaRecord::kOverlappedEnd ? end_span(sea, record)
                                                   : begin_span(file, record);
    case SeaRecord::kFrameBegin:
    case SeaRecord::kFrameEnd:
      // SEA writes regions as frames too. Take any with a name for a region, since among frames
      // only submitted ones can have one.
      fields.type = sea.name ? kRegion : kFrame;
      return sea.type == SeaRecord::kFrameEnd ? end_span(sea, record) : begin_span(file, record);
    case SeaRecord::kMetadata:
      return add_metadata(sea, record);
    case SeaRecord::kMarker:
      fields.type = position(sea.data, SeaFormat::kScopes) % std::size(SeaFormat::kScopes);
      return add(record, Kind::kMarker);
    case SeaRecord::kCounter:
      fields.type = kDouble, fields.value = sea.value;
      return add(record, Kind::kCounter, sea.data);
    case SeaRecord::kRelation:
      if (auto& open = tasks_[nest_of(record)]; !sea.id1 && !sea.id2 && !open.empty()) {
        put_on_task(record, open.back().began);
      }
      return add(record, Kind::kRelation);
    default:
      return add_object_state(sea, record);
  }
}

// SEA has no record for a cut; only the file names show it. A cut starts with the first new record
// in its files, or right after the marker that the collector leaves at the end of the old file.
void SeaFolder::note_cut(const SeaFile& file) {
  const SeaRecord& sea = file.record;
  if (sea.type == SeaRecord::kMetadata || sea.time < latest_) return;
  const int64_t start = after_marker_ ? std::min(latest_ + 1, sea.time) : sea.time;
  latest_ = sea.time;
  after_marker_ = sea.type == SeaRecord::kMarker && sea.data == "track_group";
  if (file.cut == cut_) return;
  Record record;
  record.time = record.shown = start;
  record.fields.index = cut_ = file.cut;
  add(record, Kind::kCut);
}

uint64_t SeaFolder::track_number(const SeaRecord& sea) {
  if (!(sea.fields & (SeaRecord::kTid | SeaRecord::kPid))) return 0;
  auto [entry, added] = tracks_.try_emplace({sea.pid, sea.tid}, tracks_.size() + 1);
  if (added) {
    Record record;
    record.fields.index = entry->second;
    record.fields.name = sea.tid, record.fields.value = sea.pid;
    add(record, Kind::kTrack);
  }
  return entry->second;
}

// SEA does not say whether a caller gave its own timestamp. Assume so if the time is out of order
// for its thread, since only then can the task fail to nest.
void SeaFolder::mark_if_out_of_order(Record& record, bool is_begin) {
  if (record.fields.track) return;
  int64_t& latest = thread_times_[record.tid];
  if (record.shown < latest + is_begin) record.fields.at = static_cast<uint64_t>(record.shown);
  latest = std::max(latest, record.shown);
}

void SeaFolder::mark_begin_lost(Record& record) {
  const int64_t first = first_times_[{record.fields.domain, record.tid}];
  record.fields.flags |= kBeginLost;
  record.fields.start = static_cast<uint64_t>(std::min(first, record.shown));
}

// SEA has no `within`, so the package gives the generated id of that task as ITT's parent.
void SeaFolder::find_flow_parent(Record& record) {
  Fields& fields = record.fields;
  if (fields.track) return;
  if (fields.other1 == PYITTBIND_GENERATED_ID) {
    auto parent = generated_.find(fields.other2);
    if (parent != generated_.end()) fields.within = parent->second;
  } else if (fields.type == kOverlapped && fields.id1 == PYITTBIND_GENERATED_ID) {
    // A parent on a thread's stack has no id. Nearly always it is the innermost on this thread.
    fields.within = matcher_.innermost(record);
    fields.within_tid = fields.within ? record.tid : 0;
  }
}

void SeaFolder::begin_task(const SeaRecord& sea, Record& record) {
  find_flow_parent(record);
  record.fields.began = ++last_began_;
  tasks_[nest_of(record)].push_back({last_began_, sea.id1, sea.id2, sea.time});
  mark_if_out_of_order(record, true);
  add(record, record.fields.track ? Kind::kSpanBegin : Kind::kTaskBegin, sea.data);

  // Some builds of SEA write a whole task as one begin record, with the duration as its value.
  const auto duration = load<double>(reinterpret_cast<const char*>(&sea.value));
  if (duration > 0 && duration < static_cast<double>(kTimeLimit)) {
    record.shown = bounded(record.shown + static_cast<int64_t>(duration));
    record.fields.at = static_cast<uint64_t>(record.shown);
    end_task(record);
  }
}

void SeaFolder::end_task(Record& record) {
  auto& open = tasks_[nest_of(record)];
  if (open.empty()) {
    mark_begin_lost(record);
  } else {
    record.fields.began = open.back().began;
    open.pop_back();
  }
  mark_if_out_of_order(record, false);
  add(record, record.fields.track ? Kind::kSpanEnd : Kind::kTaskEnd);
}

void SeaFolder::begin_span(const SeaFile& file, Record& record) {
  const SeaRecord& sea = file.record;
  const SeaSpans::Key key{sea.type, record.fields.domain, sea.id1, sea.id2};
  const bool is_shared = may_end_elsewhere(file);
  record.fields.began = ++last_began_;
  if (record.fields.type == kOverlapped) {
    find_flow_parent(record);
    if (record.fields.id1 == PYITTBIND_GENERATED_ID) generated_[sea.id2] = last_began_;
  }
  add(record, Kind::kSpanBegin, sea.data);
  // With callers' own timestamps, an end on another thread can be met before its begin.
  auto early = early_ends_.upper_bound(key);
  if (early != early_ends_.begin() && (--early)->first == key && early->second.shown >= sea.time &&
      (is_shared || early->second.tid == record.tid)) {
    early->second.fields.began = last_began_;
    add(early->second, Kind::kSpanEnd);
    early_ends_.erase(early);
  } else {
    spans_.open(key, place_of(record), {last_began_, sea.time, is_shared});
  }
}

void SeaFolder::end_span(const SeaRecord& sea, Record& record) {
  const SeaSpans::Key key{sea.type - 1, record.fields.domain, sea.id1, sea.id2};
  if (record.fields.id1 == PYITTBIND_GENERATED_ID) generated_.erase(sea.id2);
  record.fields.began = spans_.close(key, place_of(record));
  if (!record.fields.began) return void(early_ends_.emplace(key, record));
  add(record, Kind::kSpanEnd);
}

void SeaFolder::put_on_task(Record& record, uint64_t began) {
  record.fields.began = began;
  record.fields.flags |= record.fields.track ? kOnSpan : kOnTask;
}

void SeaFolder::add_metadata(const SeaRecord& sea, Record& record) {
  Fields& fields = record.fields;
  // Metadata repeats the id and the begin time of its task. In practice that is one of the
  // innermost tasks, so the search is limited to those.
  constexpr ptrdiff_t kSearchDepth = 256;
  const auto& open = tasks_[nest_of(record)];
  const auto last = open.rbegin() + std::min(kSearchDepth, open.end() - open.begin());
  const auto task = std::find_if(open.rbegin(), last, [&](const Begun& begun) {
    return begun.time == sea.time && (!begun.id1 || (begun.id1 == sea.id1 && begun.id2 == sea.id2));
  });
  for (uint8_t type : {SeaRecord::kOverlappedBegin, SeaRecord::kFrameBegin}) {
    const auto* span = spans_.latest({type, fields.domain, sea.id1, sea.id2}, place_of(record));
    if (span && span->time == sea.time) fields.began = span->began, fields.flags |= kOnSpan;
  }
  if (!fields.began && task != last) put_on_task(record, task->began);
  if (fields.began) fields.value = kTaskScope;

  const bool has_data = sea.fields & SeaRecord::kData;
  fields.type = has_data ? kTextOrBytes : kDouble;
  const std::string_view number(reinterpret_cast<const char*>(&sea.value), sizeof sea.value);
  add(record, Kind::kMetadata, has_data ? sea.data : number);
}

void SeaFolder::add_object_state(const SeaRecord& sea, Record& record) {
  constexpr std::string_view kRenamed = SeaFormat::kRenamed;
  Fields& fields = record.fields;
  fields.address = sea.id1;
  if (sea.type != SeaRecord::kObjectState) {
    fields.type = sea.type == SeaRecord::kObjectCreated ? kCreate : kDestroy;
    return add(record, Kind::kSync);
  }
  if (sea.data.substr(0, kRenamed.size()) == kRenamed) {
    fields.type = kRename;
    return add(record, Kind::kSync, sea.data.substr(kRenamed.size()));
  }
  fields.type = kPrepare + position(sea.data, SeaFormat::kSyncStates);
  if (fields.type <= kReleasing) add(record, Kind::kSync);
}

}  // namespace

std::unique_ptr<Source> open_sea_folder(const SeaFileName* files, size_t count, Matcher& matcher) {
  return std::make_unique<SeaFolder>(files, count, matcher);
}

}  // namespace reader
