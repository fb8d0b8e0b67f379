// The process's names, domains and other definitions, shared by every static part in it.
#pragma once

#include <functional>
#include <vector>

#include "core/event.h"

namespace collector {

// In a handle's `tag`: its `owner` is our object.
inline constexpr int kOurTag = 0x70497454;

// Find or create. Finding takes no lock.
Name* intern_name(std::string_view text);
Domain* intern_domain(std::string_view text);
Name* find_name(std::string_view text);

// Our object for a handle, which a client may have made before the handshake.
template <class Object, class Handle>
const Object* owner_of(const Handle* handle) {
  return handle && handle->tag == kOurTag ? static_cast<const Object*>(handle->owner) : nullptr;
}
const Name* name_of(const IttString* handle);
const Domain* domain_of(const IttDomain* handle);

// The domain in which SEA puts what has none: pauses and sync objects.
const Domain* collector_domain();

// The rest need the Lock.
const Name* name_at(uint32_t index);
const std::vector<Domain*>& all_domains();

// Adds a track, module or path. Its data must be immortal.
void add_definition(const Event& definition);

// Tells the sinks of definitions that they have not had yet.
void announce_definitions();
void replay_definitions(const std::function<void(const Event&)>& take);

}  // namespace collector
