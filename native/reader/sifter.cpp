#include "sifter.h"

#include "file.h"
#include "matcher.h"

namespace reader {

using namespace packed;

int64_t Sifter::sift(ChunkDecoder& decoder, ChunkPlace& place, size_t limit,
                     std::vector<ChunkPlace>& kept) {
  kept_ = &kept;
  kept.clear();
  int64_t active = 0;
  for (;;) {
    const size_t before = place.offset;
    skip_short_records(decoder.chunk().substr(0, limit), place);
    if (place.offset != before) active = place.time;
    decoder.seek(place);
    if (place.offset >= limit || !decoder.read_record()) break;
    if (take(decoder.record, decoder.data, place)) active = decoder.record.time;
    place = decoder.place();
  }
  keep_the_rest();
  return active;
}

// Most of a large file is short begins and ends, so these do without the decoder.
void Sifter::skip_short_records(std::string_view chunk, ChunkPlace& place) {
  constexpr uint32_t kTagMask = (1 << kTagBits) - 1;
  auto [offset, time] = place;
  const uint64_t step_name = step_name_;
  while (offset + 12 <= chunk.size()) {
    const auto word = load<uint32_t>(&chunk[offset]);
    const int64_t now = time + (word >> kTagBits);
    if ((word & kTagMask) == kShortBegin) {
      const uint32_t name = load<uint32_t>(&chunk[offset + 4]) >> kShortDomainBits;
      const auto next = load<uint32_t>(&chunk[offset + 8]);
      if ((next & kTagMask) == kShortEnd && name != step_name) {
        offset += 12, time = now + (next >> kTagBits);
        continue;
      }
      begin_task({offset, time}, now, name);
      offset += 8;
    } else if ((word & kTagMask) == kShortEnd) {
      end_task({offset, time}, false);
      offset += 4;
    } else {
      break;
    }
    time = now;
  }
  place = {offset, time};
}

bool Sifter::take(const Record& record, std::string_view data, ChunkPlace place) {
  const Fields& fields = record.fields;
  if (record.is(Kind::kName) && data == "step")
    (fields.index & kHashedIndex ? hashed_step_name_ : step_name_) = fields.index;
  // Another profiler's tasks are written only after they have ended.
  if (fields.flags & kGuest && !is_definition(record)) return false;
  const bool is_event = record.kind >= static_cast<uint32_t>(Kind::kTaskBegin);
  // The matcher ties a repeated or continued task to the open ones, so it needs them all.
  const bool needs_stack = is_begin(record) && fields.flags & (kCarried | kContinues);
  if (needs_stack) keep_open_tasks();
  const bool is_old_span = is_span(record) && identity(record) <= keeps_spans_until;
  if (!is_event || needs_stack || is_old_span || fields.before) {
    kept_->push_back(place);
    return is_event;
  }
  switch (static_cast<Kind>(record.kind)) {
    case Kind::kTaskBegin:
      begin_task(place, static_cast<int64_t>(identity(record)), fields.name);
      break;
    case Kind::kTaskEnd:
      if (fields.began && !stack_.empty() &&
          static_cast<int64_t>(fields.began) != stack_.back().began)
        keep_open_tasks();
      end_task(place, fields.flags & kWithdrawn);
      break;
    case Kind::kSpanBegin: {
      const uint32_t position = slot_of(identity(record)) = static_cast<uint32_t>(spans_.size());
      spans_.push_back({place, identity(record), position, false});
      break;
    }
    case Kind::kSpanEnd:
      if (SpanRecord* begin = find_span(fields.began)) {
        begin->has_ended = true;
      } else {
        kept_->push_back(place);
      }
      break;
    case Kind::kMetadata:
      take_argument(fields, place);
      break;
    case Kind::kSample:
      if (!(fields.flags & kCarried) || !samples_.count(fields.within_tid))
        samples_[fields.within_tid] = place;
      return false;
    case Kind::kPulse:
      // The pulse with which a sampler stops ends every sample before it.
      fields.value ? void(samples_[0] = place) : kept_->push_back(place);
      return false;
    default:
      break;
  }
  return true;
}

void Sifter::take_argument(const Fields& fields, ChunkPlace place) {
  if (fields.flags & kOnTask) {
    const bool is_innermost =
        !stack_.empty() && static_cast<int64_t>(fields.began) == stack_.back().began;
    (is_innermost ? arguments_ : *kept_).push_back(place);
  } else if (fields.flags & kOnSpan) {
    const SpanRecord* begin = find_span(fields.began);
    begin ? spans_.push_back({place, 0, begin->begin, false}) : kept_->push_back(place);
  }
}

void Sifter::begin_task(ChunkPlace place, int64_t began, uint64_t name) {
  const bool is_step = name == step_name_ || name == hashed_step_name_;
  stack_.push_back({place, began, static_cast<uint32_t>(arguments_.size()), is_step});
}

void Sifter::end_task(ChunkPlace place, bool is_withdrawn) {
  if (stack_.empty()) return kept_->push_back(place);
  const Begun& task = stack_.back();
  if (task.is_step && !is_withdrawn) steps_[step_count_++ % steps_.size()] = {task.place, place};
  arguments_.resize(task.first_argument);
  stack_.pop_back();
}

uint32_t& Sifter::slot_of(uint64_t began) {
  return span_slots_[(began * 0x9e3779b97f4a7c15 >> 32) % span_slots_.size()];
}

Sifter::SpanRecord* Sifter::find_span(uint64_t began) {
  const uint32_t position = slot_of(began);
  return position < spans_.size() && spans_[position].began == began ? &spans_[position] : nullptr;
}

void Sifter::keep_open_tasks() {
  for (const Begun& task : stack_) kept_->push_back(task.place);
  kept_->insert(kept_->end(), arguments_.begin(), arguments_.end());
  stack_.clear(), arguments_.clear();
}

void Sifter::keep_the_rest() {
  keep_open_tasks();
  for (const SpanRecord& record : spans_)
    if (!spans_[record.begin].has_ended) kept_->push_back(record.place);
  for (size_t index = 0; index < std::min(step_count_, steps_.size()); ++index)
    kept_->insert(kept_->end(), steps_[index].begin(), steps_[index].end());
  for (const auto& [tid, place] : samples_) kept_->push_back(place);
  spans_.clear(), samples_.clear(), step_count_ = 0;
  std::sort(kept_->begin(), kept_->end(),
            [](ChunkPlace one, ChunkPlace other) { return one.offset < other.offset; });
}

}  // namespace reader
