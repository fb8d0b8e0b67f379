#include "sinks/sea/sea_records.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/number.h"
#include "core/registry.h"
#include "sinks/sea/sea_text.h"

namespace collector::sea {
namespace {

constexpr const char* kRelations[] = {
    "",         "dependent_on", "sibling_of",    "parent_of", "continuation_of",
    "child_of", "continued_by", "predecessor_to"};
constexpr uint64_t kMutexAttribute = 2;
constexpr __int128_t kLargestExactInteger = __int128_t{1} << 53;

// The converter compares ids by d1 alone, and the format reads a d1 of 0 as no id. So d2 is mixed
// into d1, and the result is never 0.
Id with_unique_d1(Id id) {
  if (!id) return id;
  return {std::max<uint64_t>(id.d1 + id.d2 * Record::kIdMixer, 1), id.d2};
}

// Metadata and ends find their task by its id, so a task that has none gets a made-up one. Its d2
// marks it as made up.
Id id_of(const Task& task) {
  return task.id ? with_unique_d1(task.id) : Id(task.began | uint64_t{1} << 63, Record::kMadeUpId);
}

uint64_t shown_time(uint64_t at, uint64_t time) {
  return at ? std::max<int64_t>(static_cast<int64_t>(at), 1) : time;
}

std::string_view text_of(const Name* name) { return name ? name->text : ""; }

// The converter looks for everything about a task in the file that holds its begin.
void place_with_task(Record& record, const Event& event) {
  record.domain = event.task->domain;
  record.id = id_of(*event.task);
  if (!event.span) return;
  record.tid = event.span->tid;
  record.track = event.span->track;
  if (event.span->type == packed::kEvent) record.domain = intern_domain("sea_events");
}

Record::Type begin_type(const Span* span) {
  if (!span || span->type == packed::kTrackTask) return Record::kTaskBegin;
  return span->type == packed::kRegion || span->type == packed::kFrame ? Record::kFrameBegin
                                                                       : Record::kOverlappedBegin;
}

// The converter stops on a number that belongs to no task, and on an infinite one. It copies NaN
// into its JSON, even from the text "nan", and viewers then refuse the file.
void describe_number(Record& record, double number) {
  if (record.id && std::isfinite(number)) {
    record.value = number;
    return;
  }
  record.parent.d1 = Record::kNumberAsText;
  std::memcpy(&record.parent.d2, &number, sizeof number);
  if (std::isfinite(number))
    record.data = real_as_text(number);
  else
    record.data = std::isnan(number) ? "not a number" : number > 0 ? "infinite" : "-infinite";
}

// The converter puts a key that belongs to no task beside "traceEvents", its list of all events. It
// takes the other two as commands.
const Name* key_outside_tasks(const Name* key) {
  for (std::string_view taken : {"traceEvents", "__process__", "__thread__"})
    if (key->text == taken) return intern_name(std::string(taken) + "_");
  return key;
}

// The converter reads a block's size from between a name's first angle brackets.
bool names_block_size(std::string_view name) {
  size_t open = name.find('<');
  if (open == name.npos) return false;
  size_t close = name.find_first_not_of("0123456789", open + 1);
  return close > open + 1 && close != name.npos && name[close] == '>';
}

void keep_apart_from_heap_counts(Record& record) {
  if (record.domain->text != kRestOfMemory.text) return;
  if (record.type != Record::kCounter || !names_block_size(text_of(record.name)))
    record.domain = &kRestOfMemory;
}

void describe_value(Record& record, uint64_t type, std::string_view bytes) {
  if (type == packed::kBytes) {
    record.data = hexadecimal(bytes);
  } else if (type >= packed::kText) {
    record.data = printable(bytes);
  } else {
    std::optional<Number> only;
    if (bytes.size() == number_size(type)) only = Number::read(type, bytes.data());
    if (only && only->is_real)
      describe_number(record, only->real);
    else if (only && std::max(only->integer, -only->integer) <= kLargestExactInteger)
      describe_number(record, only->integer);
    else
      record.data = numbers_as_text(type, bytes);
  }
}

void describe_sync(Record& record, const Event& event) {
  record.id = {std::max<uint64_t>(event.fields.address, 1), 0};
  record.name = nullptr;
  std::string name(text_of(event.name));
  if (event.fields.type == packed::kCreate) {
    record.type = Record::kObjectCreated;
    std::string kind = event.fields.count == kMutexAttribute ? "mutex:" : "barrier:";
    record.name = intern_name(kind + std::string(text_of(event.type_name)) + ":" + name);
  } else if (event.fields.type == packed::kDestroy) {
    record.type = Record::kObjectDestroyed;
    // The converter's table of statistics stops if this has no name.
    record.name = intern_name("destroyed");
  } else {
    record.type = Record::kObjectState;
    std::replace_if(name.begin(), name.end(), [](char c) { return c == ',' || c == '='; }, '_');
    record.data = event.fields.type == packed::kRename
                      ? Record::kRenamed + plain_name(name)
                      : Record::kSyncStates[event.fields.type - packed::kPrepare];
  }
}

}  // namespace

std::optional<Record> to_record(const Event& event, uint32_t tid, bool in_ring) {
  const packed::Fields& fields = event.fields;
  Record record;
  record.domain = event.domain;
  record.tid = tid;
  record.time = shown_time(fields.at, event.time);
  record.id = with_unique_d1({fields.id1, fields.id2});
  record.parent = with_unique_d1({fields.other1, fields.other2});
  record.name = lasting(event.name);
  record.track = event.track;
  if (event.task) place_with_task(record, event);

  switch (event.kind) {
    case Kind::kTaskBegin:
    case Kind::kSpanBegin:
      record.type = begin_type(event.span);
      record.function = fields.address;
      if (!event.data.empty()) record.data = event.data;
      return record;
    case Kind::kTaskEnd:
    case Kind::kSpanEnd:
      record.type = Record::Type(begin_type(event.span) + 1);
      if (in_ring) return record;
      if (record.type == Record::kTaskEnd) record.id = {};
      record.name = nullptr;
      return record;
    case Kind::kMetadata:
      record.type = Record::kMetadata;
      if (event.task) record.time = shown_time(event.task->at, event.task->began);
      if (!event.task) record.name = key_outside_tasks(record.name);
      describe_value(record, fields.type, event.data);
      return record;
    case Kind::kMarker:
      record.type = Record::kMarker;
      record.data = Record::kScopes[fields.type];
      // The converter stops on such a marker if it has an id, but never looks at its parent.
      if (fields.type == ITT_SCOPE_TASK) std::swap(record.id, record.parent);
      keep_apart_from_heap_counts(record);
      return record;
    case Kind::kCounter: {
      record.type = Record::kCounter;
      keep_apart_from_heap_counts(record);
      Number number = Number::read(fields.type, &fields.value);
      record.value = number.is_real ? number.real : static_cast<double>(number.integer);
      if (!std::isfinite(*record.value)) {
        // The converter cannot draw this, but it passes over metadata whose task it does not know.
        record.type = Record::kMetadata;
        record.id = {Record::kHiddenSample, Record::kMadeUpId};
      }
      if (!event.data.empty()) record.data = event.data;
      return record;
    }
    case Kind::kRelation:
      if (!record.parent) return {};
      record.type = Record::kRelation;
      record.name = intern_name(kRelations[fields.type]);
      return record;
    case Kind::kSync:
      describe_sync(record, event);
      return record;
    default:
      return {};
  }
}

}  // namespace collector::sea
