// Domains, string handles and ids.

#include "entries/itt/entries.h"

namespace collector::entry {

IttDomain* domain_create(const char* name) {
  return create<IttDomain>([&] { return &intern_domain(text_or_empty(name))->handle; });
}

IttString* string_handle_create(const char* text) {
  // PyTorch calls this for every task, so a name that exists is returned without the cost of
  // `create`.
  if (Name* name = find_name(text_or_empty(text))) return &name->handle;
  return create<IttString>([&] { return &intern_name(text_or_empty(text))->handle; });
}

// An id needs no state, so these do nothing. They must not even read the domain, because pyitt
// passes a freed one at exit.
void id_create(const IttDomain*, IttId) {}
void id_create_ex(const IttDomain*, IttClockDomain*, uint64_t, IttId) {}
void id_destroy(const IttDomain*, IttId) {}
void id_destroy_ex(const IttDomain*, IttClockDomain*, uint64_t, IttId) {}

}  // namespace collector::entry
