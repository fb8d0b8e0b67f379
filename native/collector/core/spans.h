// What belongs to the process rather than to a thread's stack, and may end on any thread:
// overlapped tasks, regions, frames, events, and tasks on a track.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "core/thread.h"

namespace collector {

// An end closes the latest open span with its key.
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

// False if none is open.
bool end_span(Thread& thread, const SpanKey& key, uint64_t at);

// A span that is over already, and so can close no other.
void submit_span(Thread& thread, Span span, uint64_t end, OutputSet to);

// The key of this event, as any thread has started it.
std::optional<SpanKey> find_event(const Domain* domain, const Name* name);

// The latest with this key, and with this id if one is given.
std::optional<Span> find_span(const SpanKey& key, Id id = {});

std::vector<Span> some_open_spans(size_t most);

// In a forked child: what is open is the parent's.
void disown_spans();

}  // namespace collector
