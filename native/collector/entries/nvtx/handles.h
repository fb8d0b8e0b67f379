// NVTX's domains, registered strings and categories, and the names of its events.
//
// A handle is an index and not an address, so one that we never gave out finds nothing.
#pragma once

#include <cstring>
#include <string>

#include "base/number_tables.h"
#include "core/event.h"
#include "nvtx_abi.h"

namespace collector::from_nvtx {

// The default domain, "nvtx", is at 0 as well as at its own index.
inline IndexTable<const Domain> domains;
void prepare_default_domain();

// Returns the default domain, after a warning, for a handle that is not ours.
const Domain* domain_or_default(nvtx::Handle handle);

// These are indexed by handle. A string's handle is twice its name's index, plus 1 if it has
// changing parts. Such a one is only in the second table, so that the fast path never finds it.
inline IndexTable<const Name> plain_strings, all_strings;

// Returns the text's name if it has a lasting one, and no changing parts. It allocates nothing.
const Name* find_plain_name(const char* text);

// Most texts are constants, so the name that an address had last is tried before any hashing.
inline std::atomic<const Name*> recent_names[1024] = {};
[[gnu::always_inline]] inline const Name* plain_name(const char* text) {
  if (!text) return nullptr;
  auto& recent = recent_names[reinterpret_cast<uintptr_t>(text) * 0x9E3779B97F4A7C15 >> 54];
  const Name* name = recent.load(std::memory_order_acquire);
  if (name && std::strcmp(text, name->text.data()) == 0) return name;
  if ((name = find_plain_name(text))) recent.store(name, std::memory_order_release);
  return name;
}

// Returns null if the text is to be a passing name, because there are too many lasting ones.
const Name* name_to_keep(std::string_view text);

// Returns null if the category has no name.
const Name* category_name(const Domain* domain, uint32_t category);

// Converts code units of 1, 2 or 4 bytes to UTF-8. It stops at a NUL, or after `most` units.
std::string to_utf8(const void* text, size_t unit, size_t most = SIZE_MAX);
inline std::string to_utf8(const char* text) { return to_utf8(text, 1); }
inline std::string to_utf8(const wchar_t* text) { return to_utf8(text, sizeof *text); }

// Returns the text of a message in any of its forms, or a warning and an empty text.
std::string text_of(int32_t type, nvtx::Message message);

}  // namespace collector::from_nvtx
