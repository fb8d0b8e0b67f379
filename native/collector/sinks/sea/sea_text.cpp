#include "sinks/sea/sea_text.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "core/number.h"

namespace collector::sea {
namespace {

constexpr size_t kMaxFileName = 200;
constexpr char kDigits[] = "0123456789abcdef";

// Returns the length of the UTF-8 sequence at the start of `text`, or 0 if it is not valid.
size_t sequence_length(std::string_view text) {
  auto byte = [&](size_t at) {
    return at < text.size() ? static_cast<unsigned char>(text[at]) : 0;
  };
  unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < low || byte(1) > high) return 0;
  for (size_t at = 2; at < length; ++at)
    if ((byte(at) & 0xC0) != 0x80) return 0;
  return length;
}

char plain_letter(char letter) {
  if (letter == '"') return '\'';
  if (letter == '\\') return '/';
  return static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
}

std::string number_as_text(const Number& number) {
  if (number.is_real) return real_as_text(number.real);
  return number.integer < 0 ? std::to_string(static_cast<int64_t>(number.integer))
                            : std::to_string(static_cast<uint64_t>(number.integer));
}

}  // namespace

std::string plain_name(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    size_t length = sequence_length(text);
    if (length > 1)
      result += text.substr(0, length);
    else
      result += length ? plain_letter(text[0]) : '?';
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string file_name(std::string_view text, std::string_view also_banned) {
  std::string result(text.substr(0, kMaxFileName));
  auto ban = [&](std::string_view banned) {
    for (char& letter : result)
      if (banned.find(letter) != banned.npos) letter = '_';
  };
  ban("/\\:*?\"<>|");
  ban(also_banned);
  result = plain_name(result);
  ban("?");
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  for (char letter : text) {
    bool plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    result += plain ? std::string(1, letter) : "%" + hexadecimal({&letter, 1});
  }
  return result;
}

std::string hexadecimal(std::string_view bytes) {
  std::string result;
  for (unsigned char byte : bytes) result += {kDigits[byte >> 4], kDigits[byte & 15]};
  return result;
}

std::string real_as_text(double real) {
  // 17 digits are always enough, but would turn 0.1 into 0.10000000000000001.
  char digits[32];
  snprintf(digits, sizeof digits, "%.15g", real);
  if (strtod(digits, nullptr) != real) snprintf(digits, sizeof digits, "%.17g", real);
  std::string text(digits);
  // In the host's locale, snprintf may have written a decimal comma.
  std::replace(text.begin(), text.end(), ',', '.');
  return text;
}

std::string numbers_as_text(uint64_t type, std::string_view bytes) {
  size_t size = number_size(type);
  std::string result;
  for (size_t at = 0; at + size <= bytes.size(); at += size)
    result += (at ? ", " : "") + number_as_text(Number::read(type, &bytes[at]));
  return bytes.size() == size ? result : "[" + result + "]";
}

}  // namespace collector::sea
