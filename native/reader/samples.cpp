// The part of the matcher that gives each sample of a stack its duration. In the file, a sample
// holds until the next one of its thread.
#include "matcher.h"

namespace reader {

void Matcher::take_pulse(const Record& pulse) {
  if (pulse.fields.value) {
    sampling_ = {pulse.stream, pulse.time, pulse.fields.value, pulse.fields.type,
                 sampling_.lost_until};
  } else {
    close_samples(pulse.time);
  }
  pass(pulse, {});
}

void Matcher::take_sample(const Record& record) {
  const packed::Fields& fields = record.fields;
  sampling_.stream = record.stream, sampling_.last = record.time;
  const auto tid = static_cast<uint32_t>(fields.within_tid);
  if (auto open = samples_.find(tid); open != samples_.end()) {
    if (fields.flags & packed::kCarried) return;
    close_sample(open->second, record.time);
    samples_.erase(open);
  }
  if (fields.type == packed::kGone || fields.flags & kHidden) return;
  Record& sample = samples_[tid] = record;
  sample.tid = tid;
  sample.fields.flags = 0;
  // A ring's repeat says since when the thread has been there.
  sample.shown = std::max({bounded(record.shown), status.ring_start, sampling_.lost_until});
  const Window* window = windows_.after(shifted(sample.shown));
  if (window == windows_.end()) return;
  append(batch.records, sample, {});
  batch.records.back().kind = kSampleStartKind;
  batch.records.back().shown = std::max(shifted(sample.shown), window->from);
}

// Adds a piece of the sample to the batch for each window that it overlaps.
void Matcher::close_sample(const Record& sample, int64_t time) {
  if (time < sample.shown) return;
  const int64_t start = shifted(sample.shown), end = shifted(time);
  for (const Window* window = windows_.after(start);
       window != windows_.end() && (end > window->from || start >= window->from); ++window) {
    append(batch.records, sample, {});
    Record& piece = batch.records.back();
    piece.shown = std::max(start, window->from);
    piece.fields.count = static_cast<uint64_t>(std::min(end, window->to) - piece.shown);
    piece.fields.start = static_cast<uint64_t>(time);
    piece.fields.value = sampling_.period;
    piece.fields.bytes = sampling_.watchers;
    status.first = std::min(status.first, piece.shown);
    status.last = std::max(status.last, std::min(end, window->to));
  }
}

void Matcher::close_samples(int64_t time) {
  for (const auto& [tid, sample] : samples_) close_sample(sample, time);
  samples_.clear();
  sampling_.lost_until = time;
}

}  // namespace reader
