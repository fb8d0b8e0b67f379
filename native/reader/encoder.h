// Turns tracks and slices into the bytes of a file format. Each format has a subclass.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "output.h"
#include "timeline.h"
#include "values.h"

namespace reader {

// The arguments of one slice.
struct Arguments {
  const Argument *first, *last;
  const char* data;

  const Argument* begin() const { return first; }
  const Argument* end() const { return last; }
};

class Encoder {
 public:
  virtual ~Encoder() = default;

  // Discards the output so far, which the caller has taken.
  void start_output() {
    out.clear();
    if (!std::exchange(has_head_, true)) write_head();
  }
  // Labels are texts in UTF-8, which slices, arguments and tracks refer to by number, from 1.
  void add_label(std::string_view text) {
    label_texts_ += text;
    label_ends_.push_back(label_texts_.size());
  }
  void add_track(const Track& track) {
    tracks_.push_back(track);
    write_track(static_cast<uint32_t>(tracks_.size() - 1));
  }
  // If two slices in a lane start together, the outer one must come first.
  virtual void write_slice(const Slice& slice, const Arguments& arguments) = 0;

  Output out;

 protected:
  virtual void write_head() {}
  virtual void write_track(uint32_t) {}

  std::string_view label(uint32_t number) const {
    const size_t start = label_ends_[number - 1];
    return {label_texts_.data() + start, label_ends_[number] - start};
  }
  const Track& track(uint32_t number) const { return tracks_[number]; }

 private:
  bool has_head_ = false;
  std::string label_texts_;
  std::vector<size_t> label_ends_ = {0};
  std::vector<Track> tracks_ = {Track{}};
};

std::unique_ptr<Encoder> perfetto_encoder();
// It writes the members of "traceEvents", with times that count from `origin`.
std::unique_ptr<Encoder> chrome_encoder(int64_t origin);
std::unique_ptr<Encoder> arguments_encoder();

}  // namespace reader
