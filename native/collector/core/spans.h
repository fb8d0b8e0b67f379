// Keeps the open spans. A span belongs to the process rather than to a thread's stack, and may end
// on any thread. Overlapped tasks, regions, frames, ITT's events and tasks on a track are spans.
//
// A key finds the latest span that the calling thread began with it or, if there is none, the
// latest of any thread. A track is one stack for all threads, so its key always finds the latest.
// None of these functions takes the Lock, and the caller must not hold it.
#pragma once

#include <optional>
#include <vector>

#include "core/short_records.h"
#include "core/span_table.h"
#include "core/thread.h"

namespace collector {

// Allocates the empty tables, which the fast path must not have to do.
void prepare_spans();

inline SpanKey span_key(packed::SpanType type, const Domain* domain, Id id) {
  return {1u << type, domain, id};
}
inline SpanKey track_key(const Domain* domain, const Track* track) {
  return span_key(packed::kTrackTask, domain, {track->index, 0});
}
inline SpanKey event_key(const Domain* domain, const Name* name) {
  return span_key(packed::kEvent, domain, {name->index, 0});
}
// Finds an overlapped task, a region or a frame.
inline SpanKey id_key(const Domain* domain, Id id) {
  return {1u << packed::kOverlapped | 1u << packed::kRegion | 1u << packed::kFrame, domain, id};
}
SpanKey key_of(const Span& span);

// Completes `span`, and returns its `began`, or 0 if no output took it.
uint64_t begin_span(Thread& thread, Span&& span, Id parent, OutputSet to);

// Does nothing if no span with this key is open.
void end_span(Thread& thread, const SpanKey& key, uint64_t at);

// Records a span that is already over. It is never open, so its end cannot close another span with
// the same key.
void submit_span(Thread& thread, Span span, uint64_t end, OutputSet to);

// Returns the open span that has this key, and this id if one is given. Sets `time` to that of an
// event about it, which lies between its begin and its end.
std::optional<Span> find_span(Thread& thread, const SpanKey& key, Id id, uint64_t& time);

// The same for the fast path, which needs only the two times. It never allocates. Both are 0 unless
// an overlapped task, region or frame has this id, and the fast path's file has its begin.
Moment moment_in_span(Thread& thread, const Domain* domain, Id id);

// Returns the `most` oldest open spans, oldest first.
std::vector<Span> oldest_open_spans(size_t most);

// A forked child calls this, so that it records no end for the spans that its parent began. It must
// do so before it releases the SpinLocks.
void disown_spans();

}  // namespace collector
