// The process's names, domains and other definitions. Every library that uses ITT links its own
// copy of Intel's static part, and all those copies share this registry.
#pragma once

#include <vector>

#include "core/event.h"

namespace collector {

// A handle that has this value as its `tag` has one of our objects as its `owner`.
inline constexpr int kOurTag = 0x70497454;

// The intern functions create the object if it does not exist, and find_name returns null instead.
// Finding an object takes no lock.
Name* intern_name(std::string_view text);
Domain* intern_domain(std::string_view text);
Name* find_name(std::string_view text);
// Functions with one name are told apart by their places. This takes the Lock.
Name* intern_function(std::string_view text, std::string_view file, uint32_t line, bool is_library);

// These return our object for a handle. A client may have made the handle itself, before the
// handshake: owner_of then returns null, and the other two look it up by its text.
template <class Object, class Handle>
const Object* owner_of(const Handle* handle) {
  return handle && handle->tag == kOurTag ? static_cast<const Object*>(handle->owner) : nullptr;
}
inline const Name* name_of(const IttString* handle) {
  if (const Name* name = owner_of<Name>(handle)) return name;
  return intern_name(handle && handle->text ? handle->text : "");
}
// This is name_of for a caller that needs the name only as long as it has `keeper`. If the handle
// is a passing one, the registry does not grow.
const Name* passing_name(std::string_view text, NameKeeper& keeper);
inline const Name* name_of(const IttString* handle, NameKeeper& keeper) {
  bool passes = handle && handle->tag == PYITTBIND_PASSING_NAME;
  return passes ? passing_name(handle->text, keeper) : name_of(handle);
}

// Whoever keeps an event's name beyond the event must keep this one.
inline const Name* lasting(const Name* name) {
  return name && name->is_passing() ? intern_name(name->text) : name;
}

inline const Domain* domain_of(const IttDomain* handle) {
  if (const Domain* domain = owner_of<Domain>(handle)) return domain;
  return intern_domain(handle && handle->name ? handle->name : "");
}

// Returns the domain in which SEA puts the events that have none, which are pauses and sync
// objects.
const Domain* collector_domain();

// Returns every domain, track and module, for a sink that has just begun to write.
std::vector<Event> definitions_so_far();

// The caller must hold the Lock for the functions below.
const Name* name_at(uint32_t index);
const std::vector<Domain*>& all_domains();

// Adds a domain, track or module. The data that it points to must never be freed.
void add_definition(const Event& definition);

// Gives the sinks the definitions that they have not had yet.
void announce_definitions();

}  // namespace collector
