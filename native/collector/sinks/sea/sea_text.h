// Text as SEA's folder can hold it, and as its converter accepts it.
#pragma once

#include <string>

#include "core/event.h"

namespace collector::sea {

// Valid UTF-8 with no quote, backslash or control character.
std::string plain_name(std::string_view text);

// One path component of at most 200 bytes, without any of `also_banned`.
std::string file_name(std::string_view text, std::string_view also_banned = "");

// Printable ASCII; other bytes become %XX.
std::string printable(std::string_view text);

std::string hexadecimal(std::string_view bytes);

// Numbers of an ITT type, exactly: "7" or "[1, 2.5]".
std::string numbers_as_text(uint64_t type, std::string_view bytes);

}  // namespace collector::sea
