// Declares ITT's entry points, and the helpers that they share. Each family has a file in this
// folder.
#pragma once

#include <cstring>

#include "base/lock.h"
#include "core/registry.h"
#include "core/short_records.h"
#include "entries/call.h"
#include "itt_abi.h"

// These are older names that clients still call. Our shim does not call them, so they are not in
// IttTable.
/* clang-format off */
#define ITT_LEGACY_ENTRY_POINTS(X) \
  X(int, thr_name_set, (const char* name, int length)) \
  X(void, thr_ignore, (void)) \
  X(IttDomain*, frame_create, (const char* domain)) \
  X(void, frame_begin, (IttDomain*)) \
  X(void, frame_end, (IttDomain*)) \
  X(void, sync_set_name, (void* object, const char* type, const char* name, int attribute))
/* clang-format on */

namespace collector {

namespace entry {
#define DECLARE_ENTRY(result, name, parameters) result name parameters;
ITT_ENTRY_POINTS(DECLARE_ENTRY)
ITT_LEGACY_ENTRY_POINTS(DECLARE_ENTRY)
#undef DECLARE_ENTRY
}  // namespace entry

// Converts a caller's timestamp to our clock, for a record's `at` field. A result of 0 means now.
uint64_t ticks_to_nanoseconds(const IttClockDomain* clock, uint64_t timestamp);
inline uint64_t to_nanoseconds(const IttClockDomain* clock, uint64_t timestamp) {
  if (clock) return ticks_to_nanoseconds(clock, timestamp);
  return timestamp == ITT_TIMESTAMP_NONE ? 0 : timestamp;
}

// Gives a name to the next frame with this id.
void name_frame(Id id, std::string_view name);

// Lets a frame be named by a string handle that a client made before the handshake.
void note_foreign_handle(const IttString* handle, const Name* name);

// Sends a counter's new value as an Event. Its time must come from ThreadClock::ordered_now.
void send_counter(Thread& thread, const Domain* domain, const Name* name, Sample sample,
                  uint64_t time, uint64_t at = 0, const Track* track = nullptr);

// Sets the counter of type double that has this domain and name.
void set_real_counter(const IttDomain* domain, const IttString* name, void* value);

// The older calls pass a text with its length. A length of 0 or less means that the text ends in
// NUL.
inline std::string_view counted_text(const char* text, int length) {
  if (!text || length <= 0) return text_or_empty(text);
  return {text, strnlen(text, length)};
}

}  // namespace collector
