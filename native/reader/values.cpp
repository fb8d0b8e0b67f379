#include "values.h"

#include <charconv>

#include "rows.h"

namespace reader {
namespace {

// Returns the length of the UTF-8 character that `bytes` starts with, or 0 if that is not valid.
size_t character_length(std::string_view bytes) {
  const auto first = static_cast<uint8_t>(bytes[0]);
  if (first < 0x80) return 1;
  const size_t length = first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  if (!length || first > 0xf4 || bytes.size() < length) return 0;
  uint32_t code = first & 0x7fu >> length;
  for (char next : bytes.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kSmallest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

// Returns how many bytes at the start are valid UTF-8.
size_t valid_length(std::string_view bytes) {
  size_t valid = 0;
  while (valid < bytes.size()) {
    const size_t length = character_length(bytes.substr(valid));
    if (!length) break;
    valid += length;
  }
  return valid;
}

void append_hex(std::string_view bytes, std::string& out) {
  for (char byte : bytes) {
    out += kHexDigits[static_cast<uint8_t>(byte) >> 4];
    out += kHexDigits[byte & 15];
  }
}

// Writes each byte that is not valid UTF-8 as an escape, such as \xff.
void append_escaped(std::string_view bytes, std::string& out) {
  for (;;) {
    const size_t valid = valid_length(bytes);
    out += bytes.substr(0, valid);
    if (valid == bytes.size()) return;
    append_hex(bytes.substr(valid, 1), out += "\\x");
    bytes.remove_prefix(valid + 1);
  }
}

}  // namespace

std::string_view Value::text(std::string& scratch) const {
  scratch.clear();
  if (is(ArgumentType::kId)) {
    char digits[41];
    char* end = std::to_chars(digits, digits + 20, load<uint64_t>(0)).ptr;
    *end++ = ':';
    end = std::to_chars(end, end + 20, load<uint64_t>(1)).ptr;
    return scratch.append(digits, static_cast<size_t>(end - digits));
  }
  const bool is_text = type_ == packed::kText || type_ == packed::kFormatted;
  const bool may_be_text = is_text || (type_ == kTextOrBytes && bytes_.find('\0') == bytes_.npos);
  if (may_be_text && valid_length(bytes_) == bytes_.size()) return bytes_;
  is_text ? append_escaped(bytes_, scratch) : append_hex(bytes_, scratch);
  return scratch;
}

}  // namespace reader
