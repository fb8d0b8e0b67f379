#include "core/spans.h"

#include <map>

#include "base/lock.h"
#include "core/code_addresses.h"
#include "core/warnings.h"

namespace collector {
namespace {

constexpr size_t kMaxOpenSpans = 1'000'000;

// The spans are ordered by key, and then by the time of their begin.
using OpenSpans = std::map<std::pair<SpanKey, uint64_t>, Span>;
OpenSpans& open_spans() { return immortal<OpenSpans>(); }

OpenSpans::iterator latest(const SpanKey& key, uint64_t before = UINT64_MAX) {
  OpenSpans& spans = open_spans();
  auto next = spans.lower_bound({key, before});
  return next != spans.begin() && (--next)->first.first == key ? next : spans.end();
}

void make_room(const SpanKey& key) {
  OpenSpans& spans = open_spans();
  if (spans.size() < kMaxOpenSpans) return;
  if (active_outputs)
    warn(
        "more than 1,000,000 overlapped tasks, regions, frames and events are open at once; "
        "some will be shown as unfinished");
  // An ITT event need not end, so many can pile up under one key. Forget the oldest with this key,
  // if there is one.
  auto oldest = spans.lower_bound({key, 0});
  spans.erase(oldest != spans.end() && oldest->first.first == key ? oldest
                                                                  : std::prev(spans.end()));
}

Event end_event(const Span& span, uint64_t time, uint64_t at) {
  Event event = begin_event(span);
  event.kind = Kind::kSpanEnd;
  event.time = time;
  event.fields.start = span.at;
  event.fields.at = at;
  return event;
}

}  // namespace

SpanKey key_of(const Span& span) {
  if (span.type == packed::kTrackTask) return track_key(span.domain, span.track);
  if (span.type == packed::kEvent) return event_key(span.domain, span.name, span.tid);
  return span_key(span.type, span.domain, span.id);
}

void begin_span(Thread& thread, Span span, Id parent, OutputSet to) {
  NativeStack stack(to && span.type <= packed::kOverlapped);
  span.tid = thread.tid;
  span.epoch = thread.known_epoch;
  span.seen = to;
  SpanKey key = key_of(span);
  {
    Lock lock;
    make_room(key);
    span.began = thread.clock.ordered_now();
    open_spans().emplace(std::pair(key, span.began), span);
  }
  Event event = begin_event(span);
  event.set_other(parent);
  event.data = stack.bytes();
  OutputSet took = thread.send(event, to);
  if (took == to) return;
  Lock lock;
  auto stored = open_spans().find({key, span.began});
  if (stored != open_spans().end()) stored->second.seen = took;
}

bool end_span(Thread& thread, const SpanKey& key, uint64_t at) {
  Span span;
  uint64_t time;
  {
    Lock lock;
    auto found = latest(key);
    if (found == open_spans().end()) return false;
    span = found->second;
    open_spans().erase(found);
    time = thread.clock.ordered_now();
  }
  thread.send(end_event(span, time, at), thread.outputs_with_begin(span));
  return true;
}

void submit_span(Thread& thread, Span span, uint64_t end, OutputSet to) {
  span.tid = thread.tid;
  {
    Lock lock;
    span.began = thread.clock.ordered_now();
  }
  OutputSet took = thread.send(begin_event(span), to);
  thread.send(end_event(span, thread.clock.now(), end), took);
}

std::optional<SpanKey> find_event(const Domain* domain, const Name* name) {
  Lock lock;
  auto found = open_spans().lower_bound({event_key(domain, name, 0), 0});
  if (found == open_spans().end()) return {};
  const Span& span = found->second;
  if (span.type != packed::kEvent || span.name != name) return {};
  return found->first.first;
}

std::optional<Span> find_span(const SpanKey& key, Id id) {
  Lock lock;
  for (auto at = latest(key); at != open_spans().end(); at = latest(key, at->second.began))
    if (!id || at->second.id == id) return at->second;
  return {};
}

std::vector<Span> some_open_spans(size_t most) {
  Lock lock;
  std::vector<Span> spans;
  for (auto at = open_spans().begin(); at != open_spans().end() && spans.size() < most; ++at)
    spans.push_back(at->second);
  return spans;
}

void disown_spans() {
  for (auto& [key, span] : open_spans()) span.seen = 0;
}

}  // namespace collector
