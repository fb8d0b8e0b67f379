// The part that the encoders of JSON share: texts, numbers and the arguments of a slice.
#pragma once

#include <charconv>

#include "encoder.h"

namespace reader {

class JsonEncoder : public Encoder {
 protected:
  struct Style {
    std::string_view comma, colon;
    std::string_view last_backslash;  // The escape for a backslash at the end of a text.
  };

  explicit JsonEncoder(Style style) : style_(style) {}

  void put_text(std::string_view text);
  // NaN and the infinities become texts, since JSON has no such numbers.
  void put_number(double number);
  template <typename Integer>
  void put_number(Integer number) {
    constexpr size_t kLongest = 20;
    char* start = out.room(kLongest);
    out.end_at(std::to_chars(start, start + kLongest, number).ptr);
  }
  // Writes an object, which leaves out the arrows.
  void put_arguments(const Arguments& arguments);

 private:
  void put_value(const Value& value);

  const Style style_;
  std::string scratch_;
};

}  // namespace reader
