#include "json.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace reader {
namespace {

// A number that is not negative, as its first digit, the further ones and a power of ten.
class Decimal {
 public:
  explicit Decimal(double number) {
#ifdef __cpp_lib_to_chars
    char* end = std::to_chars(text_, std::end(text_), number, std::chars_format::scientific).ptr;
#else
    // GCC before 11 cannot find the shortest digits. These are more, but mean the same number.
    char* end = text_ + std::snprintf(text_, sizeof text_, "%.16e", number);
#endif
    char* mark = std::find(text_, end, 'e');
    char* further =
        std::find_if(text_ + 1, mark, [](char one) { return one >= '0' && one <= '9'; });
    first = text_[0];
    rest = {further, static_cast<size_t>(mark - further)};
    suffix = {mark, static_cast<size_t>(end - mark)};
    std::from_chars(mark + 1 + (mark[1] == '+'), end, exponent);
  }

  char first;
  std::string_view rest, suffix;  // The suffix is such as "e+20".
  int exponent = 0;

 private:
  char text_[32];
};

class ArgumentsEncoder final : public JsonEncoder {
 public:
  // This is the style of Python's json.dumps.
  ArgumentsEncoder() : JsonEncoder({", ", ": ", "\\\\"}) {}

  void write_slice(const Slice& slice, const Arguments& arguments) override {
    if (slice.arguments) put_arguments(arguments);
    out.put('\n');
  }
};

}  // namespace

void JsonEncoder::put_text(std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t", kLetters = "\"\\bfnrt";
  const auto needs_escape = [](uint8_t byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  out.put('"');
  for (;;) {
    const auto plain =
        static_cast<size_t>(std::find_if(text.begin(), text.end(), needs_escape) - text.begin());
    out.put(text.substr(0, plain));
    if (plain == text.size()) break;
    const char byte = text[plain];
    text.remove_prefix(plain + 1);
    if (byte == '\\' && text.empty()) {
      out.put(style_.last_backslash);
    } else if (const size_t special = kSpecial.find(byte); special != kSpecial.npos) {
      out.put('\\'), out.put(kLetters[special]);
    } else {
      out.put("\\u00"), out.put(kHexDigits[byte >> 4]), out.put(kHexDigits[byte & 15]);
    }
  }
  out.put('"');
}

// This spells a number as Python does, so a whole one keeps its ".0" and is read back as a float.
void JsonEncoder::put_number(double number) {
  if (std::isnan(number)) return put_text("NaN");
  if (std::isinf(number)) return put_text(number > 0 ? "Infinity" : "-Infinity");
  if (std::signbit(number)) out.put('-');
  const Decimal decimal(std::fabs(number));
  constexpr std::string_view kZeros = "000000000000000";
  if (decimal.exponent < -4 || decimal.exponent > 15) {
    out.put(decimal.first);
    if (!decimal.rest.empty()) out.put('.'), out.put(decimal.rest);
    out.put(decimal.suffix);
  } else if (decimal.exponent < 0) {
    out.put("0."), out.put(kZeros.substr(0, static_cast<size_t>(-decimal.exponent - 1)));
    out.put(decimal.first), out.put(decimal.rest);
  } else {
    const auto places = static_cast<size_t>(decimal.exponent);
    const std::string_view whole = decimal.rest.substr(0, places);
    out.put(decimal.first), out.put(whole), out.put(kZeros.substr(0, places - whole.size()));
    out.put('.'), out.put(decimal.rest.size() > places ? decimal.rest.substr(places) : "0");
  }
}

void JsonEncoder::put_arguments(const Arguments& arguments) {
  out.put('{');
  std::string_view separator;
  for (const Argument& argument : arguments) {
    const Value value(argument, arguments.data);
    if (value.is_arrow()) continue;
    out.put(separator);
    put_text(label(argument.key));
    out.put(style_.colon);
    put_value(value);
    separator = style_.comma;
  }
  out.put('}');
}

void JsonEncoder::put_value(const Value& value) {
  if (value.is(ArgumentType::kTrue)) return out.put("true");
  if (!value.has_numbers()) return put_text(value.text(scratch_));
  const auto put = [&](auto number) { put_number(number); };
  if (value.is_single()) return value.with_number(0, put);
  out.put('[');
  for (size_t index = 0; index < value.count(); ++index) {
    if (index) out.put(style_.comma);
    value.with_number(index, put);
  }
  out.put(']');
}

std::unique_ptr<Encoder> arguments_encoder() { return std::make_unique<ArgumentsEncoder>(); }

}  // namespace reader
