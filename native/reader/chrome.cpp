// Writes the events of Chrome's JSON trace format, one on each line.
#include <algorithm>
#include <cmath>

#include "json.h"

namespace reader {
namespace {

// The format knows only threads, so every other lane is written as a thread with a made-up tid.
constexpr uint32_t kFirstMadeUpTid = 1 << 30;

class ChromeEncoder final : public JsonEncoder {
 public:
  // Perfetto 52 takes any quote after a backslash for part of the text, and then refuses the file.
  explicit ChromeEncoder(int64_t origin) : JsonEncoder({",", ":", "\\u005c"}), origin_(origin) {}

  void write_slice(const Slice& slice, const Arguments& arguments) override {
    switch (static_cast<Shape>(slice.shape)) {
      case Shape::kBar:
        return write_bar(slice, arguments);
      case Shape::kInstant:
        return write_instant(slice, label(slice.name), label(slice.category), arguments);
      case Shape::kSample:
        return write_sample(slice, {arguments.first, arguments.first + 1, arguments.data});
      case Shape::kStack:  // The format has no flame graph.
        return;
    }
  }

 private:
  void write_track(uint32_t number) override {
    places_.resize(number + 1);
    const Track& process = track(number);
    if (static_cast<TrackKind>(process.kind) != TrackKind::kProcess) return;
    const std::string place = spelled_place(process.pid, process.pid);
    write_name("process_name", place, label(process.name));
    begin_event(R"("M","name":"process_sort_index")");
    out.put(place);
    out.put(R"(,"args":{"sort_index":)"), put_number(number), out.put("}}");
  }

  void write_bar(const Slice& slice, const Arguments& arguments) {
    const std::string_view place = place_of(slice.lane);
    if (slice.end == kNeverEnds) {
      begin_event(R"("B")");
    } else {
      begin_event(R"("X","dur":)");
      put_microseconds(slice.end - slice.start);
    }
    put_names(label(slice.name), label(slice.category));
    put_place_and_time(place, slice);
    if (slice.arguments) out.put(R"(,"args":)"), put_arguments(arguments);
    out.put('}');
    // The format ties an arrow to the slice that surrounds its time, so both ends need a duration.
    for (const Argument& argument : arguments) {
      const Value value(argument, arguments.data);
      if (!value.is_arrow() || value.is(ArgumentType::kArrowWithoutWidth)) continue;
      begin_event(value.is(ArgumentType::kArrowSource) ? R"("s")" : R"("f","bp":"e")");
      out.put(R"(,"name":"relation","cat":"itt","id":)"), put_number(value.arrow_number());
      put_place_and_time(place, slice);
      out.put('}');
    }
  }

  void write_instant(const Slice& slice, std::string_view name, std::string_view category,
                     const Arguments& arguments) {
    const std::string_view place = place_of(slice.lane);
    begin_event(R"("i","s":"t")");
    put_names(name, category);
    put_place_and_time(place, slice);
    out.put(R"(,"args":)"), put_arguments(arguments), out.put('}');
  }

  void write_sample(const Slice& slice, const Arguments& value) {
    const Track& graph = track(slice.lane);
    bool is_finite = true;
    Value(*value.first, value.data).with_number(0, [&](auto one) {
      is_finite = std::isfinite(static_cast<double>(one));
    });
    // JSON has no NaN or infinity, and a counter accepts only numbers.
    if (!is_finite) return write_instant(slice, label(graph.name), "counter", value);
    begin_event(R"("C","name":)");
    put_text(label(graph.name));
    out.put(R"(,"args":)"), put_arguments(value);
    out.put(R"(,"pid":)"), put_number(graph.pid);
    out.put(R"(,"tid":)"), put_number(graph.pid);
    put_place_and_time({}, slice);
    out.put('}');
  }

  // Names a lane's thread when it is first used, so that a viewer shows no empty ones.
  std::string_view place_of(uint32_t number) {
    std::string& place = places_[number];
    if (!place.empty()) return place;
    const Track &lane = track(number), &parent = track(lane.parent);
    place = spelled_place(lane.pid, lane.tid ? lane.tid : kFirstMadeUpTid + number);
    std::string name;
    if (static_cast<TrackKind>(parent.kind) == TrackKind::kGroup) {
      name.append(label(parent.name)).append(": ");
    }
    write_name("thread_name", place, name.append(label(lane.name)));
    return place;
  }

  static std::string spelled_place(uint32_t pid, uint32_t tid) {
    return R"(,"pid":)" + std::to_string(pid) + R"(,"tid":)" + std::to_string(tid);
  }

  void write_name(std::string_view what, std::string_view place, std::string_view name) {
    begin_event(R"("M","name":)");
    put_text(what), out.put(place);
    out.put(R"(,"args":{"name":)"), put_text(name), out.put("}}");
  }

  void begin_event(std::string_view phase) {
    if (!is_first_) out.put(',');
    is_first_ = false;
    out.put("\n{\"ph\":"), out.put(phase);
  }

  void put_names(std::string_view name, std::string_view category) {
    out.put(R"(,"name":)"), put_text(name);
    out.put(R"(,"cat":)"), put_text(category);
  }

  void put_place_and_time(std::string_view place, const Slice& slice) {
    out.put(place);
    out.put(R"(,"ts":)"), put_microseconds(std::max<int64_t>(slice.start - origin_, 0));
  }

  void put_microseconds(int64_t nanoseconds) {
    put_number(nanoseconds / 1000);
    // Adding 1000 keeps the leading zeros, and the point then takes the place of the 1.
    const size_t point = out.size();
    put_number(nanoseconds % 1000 + 1000);
    out.data()[point] = '.';
  }

  const int64_t origin_;
  bool is_first_ = true;
  std::vector<std::string> places_;  // The "pid" and "tid" of each lane's events, as JSON.
};

}  // namespace

std::unique_ptr<Encoder> chrome_encoder(int64_t origin) {
  return std::make_unique<ChromeEncoder>(origin);
}

}  // namespace reader
