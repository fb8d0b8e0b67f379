#include "sinks/packed/stream_writer.h"

#include <algorithm>
#include <utility>

#include "core/spans.h"
#include "sinks/process_header.h"

namespace collector {
namespace {

constexpr size_t kMaxRepeatedBegins = 256;
constexpr size_t kMaxOpeningSize = 48 << 10;

// Returns a bound on the size of a repeated begin and its definitions, other than a module's.
size_t opening_cost(const Task& task) {
  constexpr size_t kBeginAndNameRecords = 128;
  size_t cost = 0;
  for (const Name* name = task.name; name; name = name->file)
    cost += kBeginAndNameRecords + name->text.size();
  return std::max(cost, kBeginAndNameRecords);
}

}  // namespace

StreamWriter::StreamWriter(std::shared_ptr<PackedFile> file, uint32_t stream, Thread* thread,
                           const Sink* sink)
    : file_(std::move(file)), thread_(thread), sink_(sink) {
  next_.stream = stream;
  next_.tid = thread ? thread->tid : 0;
  // Chunks start small and grow, so that a short-lived thread takes little space.
  next_.size = packed::kChunkAlignment;
}

bool StreamWriter::write(const Event& event) {
  Cursor& cursor = place_.cursor;
  if (thread_ && thread_->fast_path.cursor != &cursor) lend_cursor();
  if (!file_->is_stopped() &&
      ((cursor.defined.suffice_for(event) && cursor.put(event)) || write_with_definitions(event)))
    return true;
  if (thread_ && event.kind != Kind::kThreadName && event.kind != Kind::kPulse)
    file_->count_dropped();
  return false;
}

// Gives the cursor to the thread's fast path. The thread drops it whenever the epoch advances, so
// this runs again after the file has stopped or its ring has been switched on. In both cases the
// rest of the current chunk must stay unused: for a ring, it lacks the opening records.
void StreamWriter::lend_cursor() {
  if (file_->is_stopped() || (file_->is_ring() && !stands_alone_)) place_.cursor.exhaust();
  thread_->fast_path.cursor = &place_.cursor;
  thread_->fast_path.has_forms = file_->has_forms();
}

bool StreamWriter::write_with_definitions(const Event& event) {
  Cursor& cursor = place_.cursor;
  records_.clear();
  cursor.defined.append(event, records_);
  const bool ring = thread_ && file_->is_ring();
  // In a ring, an event and its definitions must share a chunk.
  if ((ring || stands_alone_) && !cursor.has_room(size_of_records() / 4)) {
    start_afresh(ring, event.time);
    cursor.defined.append(event, records_);
    if (!next_chunk(event.time, size_of_records())) return false;
  }
  const uint64_t sequence = next_.sequence;
  if (!put_records()) return false;
  if (!stands_alone_ || next_.sequence == sequence) return true;

  // The event was too long for one chunk, and its last chunk has no opening records. If the thread
  // now falls silent, its open tasks must not be lost with the first. After a begin or an end that
  // has to wait for the next event, because the thread has yet to update its tasks.
  cursor.exhaust();
  if (event.kind < Kind::kMetadata) return true;
  start_afresh(ring, event.time);
  if (next_chunk(event.time, size_of_records())) put_records();
  return true;
}

// Prepares for a chunk that needs no earlier one.
void StreamWriter::start_afresh(bool ring, uint64_t time) {
  records_.clear();
  place_.cursor.defined.forget();
  stands_alone_ = ring;
  if (ring) append_opening(time);
}

// Each chunk of a ring opens with the thread's name, and with the begins of the open tasks and
// spans again. A reader needs them once the ring has overwritten the earlier chunks.
void StreamWriter::append_opening(uint64_t time) {
  const OutputSet ours = thread_->output_of(sink_);
  auto append = [&](Event event) {
    event.time = time;
    place_.cursor.defined.append(event, records_);
  };
  auto repeat_begin = [&](const auto& task) {
    if (!(thread_->outputs_with_begin(task) & ours)) return;
    Event event = begin_event(task);
    event.fields.began = task.began;
    event.fields.flags |= packed::kCarried;
    append(event);
  };
  append(thread_->name_event());
  // Its tasks are all written at once, and the open spans may have begun after its times.
  if (thread_->is_guest) return;

  // A short end closes the innermost task, so only the outer ones can be left out.
  const std::vector<Task>& stack = thread_->stack;
  auto outermost = stack.end();
  for (size_t size = 0; outermost != stack.begin(); --outermost) {
    size += opening_cost(outermost[-1]);
    if (size > kMaxOpeningSize || size_t(stack.end() - outermost) == kMaxRepeatedBegins) break;
  }
  std::for_each(outermost, stack.end(), repeat_begin);

  size_t size = size_of_records();
  spans_ = oldest_open_spans(kMaxRepeatedBegins);
  for (const Span& span : spans_) {
    if (size + opening_cost(span) > kMaxOpeningSize) continue;
    const size_t first = records_.size();
    repeat_begin(span);
    size += size_of_records(first);
  }
}

bool StreamWriter::put_records() {
  return std::all_of(records_.begin(), records_.end(), [&](const Event& whole) {
    return in_pieces(whole, [&](const Event& record) {
      Cursor& cursor = place_.cursor;
      if (!cursor.put(record) &&
          !(next_chunk(record.time, record_size(record)) && cursor.put(record)))
        return false;
      // Later chunks depend on this definition, and a ring may be switched on at any time.
      if (whole.kind < Kind::kCut && !stands_alone_) place_.pin();
      return true;
    });
  });
}

bool StreamWriter::next_chunk(uint64_t time, size_t room) {
  // A cut holds until the next one.
  file_->retire_chunk(place_, thread_ ? place_.cursor.time() : time);
  auto grow = [&] { next_.size = std::min(4 * next_.size, kBlockSize); };
  while (next_.size < std::min<size_t>(file_->chunk_overhead() + room, kBlockSize)) grow();
  next_.time = time;
  if (!file_->begin_chunk(next_, place_)) return false;
  ++next_.sequence;
  grow();
  return true;
}

size_t StreamWriter::size_of_records(size_t first) const {
  size_t size = 0;
  for (size_t at = first; at < records_.size(); ++at) size += record_size(records_[at]);
  return size;
}

}  // namespace collector
