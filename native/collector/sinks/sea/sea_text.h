// Converts text into forms that SEA's folder can hold and that its converter accepts.
#pragma once

#include <string>

#include "core/event.h"

namespace collector::sea {

// Returns valid UTF-8 with no double quote, backslash or control character.
std::string plain_name(std::string_view text);

// Returns one path component of at most 200 bytes, with none of the characters in `also_banned`.
std::string file_name(std::string_view text, std::string_view also_banned = "");

// Returns printable ASCII, in which every other byte is written as %XX.
std::string printable(std::string_view text);

std::string hexadecimal(std::string_view bytes);

// Writes a double without loss.
std::string real_as_text(double real);

// Writes numbers of an ITT type without loss, as "7" or "[1, 2.5]".
std::string numbers_as_text(uint64_t type, std::string_view bytes);

}  // namespace collector::sea
