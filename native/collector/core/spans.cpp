#include "core/spans.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/lock.h"
#include "base/spin_lock.h"
#include "core/code_addresses.h"
#include "core/warnings.h"

namespace collector {
namespace {

constexpr size_t kMaxOpenSpans = 1'000'000;
// A shard may always hold this many, so that a thread that never ends its spans cannot take all the
// room from the others.
constexpr size_t kAssuredSpans = 1024;
// With more shards, `next_began` would move a begin by more nanoseconds than a call takes.
constexpr unsigned kShards = 16;

// Threads are given the shards in turn, and each keeps the spans that it begins in its own. So
// threads share no memory unless one ends another's span. The alignment keeps two shards out of the
// pair of cache lines that a processor fetches together.
struct alignas(128) Shard {
  SpinLock lock;
  // The time of the latest record about any of its spans.
  uint64_t latest = 0;
  SpanTable table;
};
using Shards = std::array<Shard, kShards>;
using Entry = SpanTable::Entry;

Shards& shards() { return immortal<Shards>(); }

bool is_track(const SpanKey& key) { return key.types == 1u << packed::kTrackTask; }

// Returns the number of the shard in which this thread begins spans with this key.
unsigned home_of(Thread& thread, const SpanKey& key) {
  if (is_track(key)) return key.id.d1 % kShards;
  if (!thread.spans_since) {
    static std::atomic<unsigned> threads{0};
    thread.span_shard = threads++ % kShards;
    thread.spans_since = thread.clock.now();
  }
  return thread.span_shard;
}

// A span's `began` must be unique in the process. So each shard uses only the times that leave its
// own number when divided by kShards. The caller must hold the shard's lock.
uint64_t next_began(Thread& thread, Shard& shard, unsigned number) {
  uint64_t time = thread.clock.ordered_now(shard.latest);
  time += (number - time) % kShards;
  thread.clock.skip_to(time);
  return shard.latest = time;
}

// Forgets one of the shard's spans if the process has too many, and returns whether it did.
bool make_room(SpanTable& table, const SpanKey& key) {
  if (table.has_spare() || table.size() < kAssuredSpans) return false;
  size_t open = 0;
  for (const Shard& shard : shards()) open += shard.table.size();
  if (open < kMaxOpenSpans) return false;
  // An ITT event need not end, so many can pile up under one key. One of those goes first.
  table.evict_for(key);
  return true;
}

// Locks and returns the shard with the latest span that has this key, or returns null.
[[gnu::noinline]] Shard* lock_shard_with_latest(const SpanKey& key, Entry*& entry) {
  Shard* best = nullptr;
  // The shards are locked in order, so two searches cannot deadlock.
  auto search = [&](bool locks_all) {
    uint32_t locked = 0;
    for (unsigned number = 0; number < kShards; ++number) {
      Shard& shard = shards()[number];
      if (!locks_all && !shard.table.size()) continue;
      shard.lock.lock();
      locked |= 1u << number;
      Entry* found = shard.table.latest(key, 0, [](const Span&) { return true; });
      if (found && (!best || found->span.began > entry->span.began)) best = &shard, entry = found;
    }
    for (; locked; locked &= locked - 1)
      if (Shard& shard = shards()[__builtin_ctz(locked)]; &shard != best) shard.lock.unlock();
  };
  search(false);
  // Skipping the empty shards is quick, but can miss. While it goes on, one thread may begin such a
  // span in a shard that was skipped, and another may end the one that lay ahead.
  if (!best) search(true);
  return best;
}

// An open span whose shard is locked.
struct Found {
  std::unique_lock<SpinLock> lock;
  SpanTable& table;
  Entry& entry;
  // The time for a record about it.
  uint64_t time;
};

// Calls `use` if it finds a span. `id` matters only on a track.
template <class Use>
void with_span(Thread& thread, const SpanKey& key, Id id, Use use) {
  bool on_track = is_track(key);
  Shard* shard = &shards()[home_of(thread, key)];
  shard->lock.lock();
  Entry* entry = shard->table.latest(key, on_track ? 0 : thread.spans_since, [&](const Span& span) {
    return on_track ? !id || span.id == id : span.tid == thread.tid;
  });
  if (!entry) {
    shard->lock.unlock();
    if (on_track || !(shard = lock_shard_with_latest(key, entry))) return;
  }
  use({{shard->lock, std::adopt_lock},
       shard->table,
       *entry,
       thread.clock.ordered_now(shard->latest)});
}

// Sends the begin as an Event, and makes the table agree if some output refuses it.
[[gnu::noinline]] OutputSet send_begin(Thread& thread, const Span& span, Id parent,
                                       const NativeStack& stack) {
  Event event = begin_event(span);
  event.set_other(parent);
  event.data = stack.bytes();
  OutputSet took = thread.send(event, span.seen);
  if (took == span.seen) return took;
  Shard& shard = shards()[span.began % kShards];
  std::lock_guard guard(shard.lock);
  auto is_it = [&](const Span& open) { return open.began == span.began; };
  if (Entry* entry = shard.table.latest(key_of(span), span.began, is_it)) entry->span.seen = took;
  return took;
}

[[gnu::noinline]] void send_end(Thread& thread, const Span& span, uint64_t time, uint64_t at,
                                OutputSet to) {
  Event event = event_about(Kind::kSpanEnd, span);
  event.time = time;
  event.fields.start = span.at;
  event.fields.at = at;
  thread.send(event, to);
}

}  // namespace

void prepare_spans() { shards(); }

SpanKey key_of(const Span& span) {
  if (span.type == packed::kTrackTask) return track_key(span.domain, span.track);
  if (span.type == packed::kEvent) return event_key(span.domain, span.name);
  return span_key(span.type, span.domain, span.id);
}

[[gnu::flatten]] uint64_t begin_span(Thread& thread, Span&& span, Id parent, OutputSet to) {
  NativeStack stack(to && span.type <= packed::kOverlapped);
  span.tid = thread.tid;
  span.epoch = thread.known_epoch;
  span.seen = to;
  SpanKey key = key_of(span);
  unsigned home = home_of(thread, key);
  bool evicted;
  {
    Shard& shard = shards()[home];
    std::lock_guard guard(shard.lock);
    evicted = make_room(shard.table, key);
    span.began = next_began(thread, shard, home);
    shard.table.add(key, span);
  }
  if (evicted && active_outputs)
    warn(
        "more than 1,000,000 overlapped tasks, regions, frames and events are open at once; "
        "some will be shown as unfinished");
  if (!to) return 0;
  bool took = put_short_begin(thread.short_cursor(to), span, parent) ||
              send_begin(thread, span, parent, stack);
  return took ? span.began : 0;
}

[[gnu::flatten]] void end_span(Thread& thread, const SpanKey& key, uint64_t at) {
  with_span(thread, key, {}, [&](Found found) {
    Span span = found.entry.span;
    found.table.remove(found.entry);
    found.lock.unlock();
    OutputSet to = thread.outputs_with_begin(span);
    if (to && (at || !put_short_end(thread.short_cursor(to), found.time, span)))
      send_end(thread, span, found.time, at, to);
  });
}

void submit_span(Thread& thread, Span span, uint64_t end, OutputSet to) {
  span.tid = thread.tid;
  unsigned home = home_of(thread, key_of(span));
  {
    Shard& shard = shards()[home];
    std::lock_guard guard(shard.lock);
    span.began = next_began(thread, shard, home);
  }
  OutputSet took = thread.send(begin_event(span), to);
  send_end(thread, span, thread.clock.now(), end, took);
}

std::optional<Span> find_span(Thread& thread, const SpanKey& key, Id id, uint64_t& time) {
  std::optional<Span> span;
  with_span(thread, key, id, [&](Found found) { span = found.entry.span, time = found.time; });
  return span;
}

[[gnu::flatten]] Moment moment_in_span(Thread& thread, const Domain* domain, Id id) {
  Moment moment{};
  with_span(thread, id_key(domain, id), {}, [&](Found found) {
    const Span& span = found.entry.span;
    if (thread.is_on_fast_path(span)) moment = {span.began, found.time};
  });
  return moment;
}

std::vector<Span> oldest_open_spans(size_t most) {
  std::vector<Span> spans;
  for (Shard& shard : shards()) {
    if (!shard.table.size()) continue;
    std::lock_guard guard(shard.lock);
    shard.table.for_oldest(most, [&](const Entry& entry) { spans.push_back(entry.span); });
  }
  std::sort(spans.begin(), spans.end(),
            [](const Span& one, const Span& other) { return one.began < other.began; });
  spans.resize(std::min(spans.size(), most));
  return spans;
}

void disown_spans() {
  for (Shard& shard : shards()) {
    // Another thread was changing this table at the fork, so it is abandoned for an empty one.
    if (shard.lock.is_held()) new (&shard.table) SpanTable;
    shard.table.for_oldest(SIZE_MAX, [](Entry& entry) { entry.span.seen = 0; });
  }
}

}  // namespace collector
