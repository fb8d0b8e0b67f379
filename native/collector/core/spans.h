// Keeps the open spans. A span belongs to the process rather than to a thread's stack, and may end
// on any thread. Overlapped tasks, regions, frames, ITT's events and tasks on a track are spans.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "core/thread.h"

namespace collector {

// An end closes the latest open span that has the same key.
using SpanKey = std::tuple<packed::SpanType, uint32_t, uint64_t, uint64_t>;

inline SpanKey span_key(packed::SpanType type, const Domain* domain, Id id) {
  return {type, domain->index, id.d1, id.d2};
}
inline SpanKey track_key(const Domain* domain, const Track* track) {
  return span_key(packed::kTrackTask, domain, {track->index, 0});
}
inline SpanKey event_key(const Domain* domain, const Name* name, uint32_t tid) {
  return span_key(packed::kEvent, domain, {name->index, tid});
}
SpanKey key_of(const Span& span);

void begin_span(Thread& thread, Span span, Id parent, OutputSet to);

// Returns false if no span with this key is open.
bool end_span(Thread& thread, const SpanKey& key, uint64_t at);

// Records a span that is already over. It is never open, so its end cannot close another span with
// the same key.
void submit_span(Thread& thread, Span span, uint64_t end, OutputSet to);

// Returns the key of an open ITT event with this name, whichever thread started it.
std::optional<SpanKey> find_event(const Domain* domain, const Name* name);

// Returns the latest open span that has this key, and this id if one is given.
std::optional<Span> find_span(const SpanKey& key, Id id = {});

std::vector<Span> some_open_spans(size_t most);

// A forked child calls this, so that it records no end for the spans that its parent began.
void disown_spans();

}  // namespace collector
