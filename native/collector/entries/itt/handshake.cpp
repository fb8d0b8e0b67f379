// Gives a client our entry points. Each library that uses ITT links Intel's static part, which
// loads the collector at the first ITT call and calls __itt_api_init to have its function pointers
// filled in. That is the handshake. The Python package can also take the table directly.

#include "collector_api.h"
#include "core/code_addresses.h"
#include "entries/itt/entries.h"

namespace collector {
namespace {

constexpr unsigned char kStaticPartMagic[8] = {0xED, 0xAB, 0xAB, 0xEC, 0x0D, 0xEE, 0xDA, 0x30};

struct StaticPartEntry {
  const char* name;
  void** pointer;
  void* initial_function;
  void* null_function;
  int group;
};

// The start of a static part's state, as far as it is the same in every version.
struct StaticPart {
  unsigned char magic[8];
  unsigned long major, minor, build;
  long initialized, mutex_initialized, counter;
  pthread_mutex_t mutex;
  void *library, *error_handler, *library_paths;
  StaticPartEntry* entries;
  void *next, *threads;
  IttDomain* domains;
  IttString* strings;
};

void* entry_named(std::string_view name) {
#define MATCH_ENTRY(result, function, parameters) \
  if (name == "__itt_" #function) return reinterpret_cast<void*>(&entry::function);
  ITT_ENTRY_POINTS(MATCH_ENTRY)
  ITT_LEGACY_ENTRY_POINTS(MATCH_ENTRY)
#undef MATCH_ENTRY
  return nullptr;
}

// Handles that were made before the handshake still belong to the client, which may free them or be
// unloaded. So they are made to point to our objects, and we never read them again unasked.
void adopt_handles(const StaticPart& part) {
  for (IttDomain* handle = part.domains; handle; handle = handle->next) {
    Domain* domain = intern_domain(text_or_empty(handle->name));
    handle->owner = domain;
    handle->tag = kOurTag;
    Lock lock;
    if (is_switched_off(domain->text)) handle->flags = 0;
  }
  for (IttString* handle = part.strings; handle; handle = handle->next) {
    Name* name = intern_name(text_or_empty(handle->text));
    handle->owner = name;
    handle->tag = kOurTag;
    note_foreign_handle(handle, name);
  }
}

void shake_hands(const StaticPart& part) {
  adopt_handles(part);
  // A SEA folder lists these two modules, whether or not an event refers to them.
  address_to_record(&part);
  address_to_record(reinterpret_cast<void*>(&shake_hands));
  Thread& thread = current_thread();
  thread.after_handshake = true;
  thread.close_fast_path();
  explain("attached to " + module_at(&part).path);
}

}  // namespace
}  // namespace collector

using namespace collector;

extern "C" PYITTBIND_EXPORT void __itt_api_init(StaticPart* part, int /*groups*/) {
  if (!part || std::memcmp(part->magic, kStaticPartMagic, sizeof part->magic) != 0) return;
  guarded([&] { shake_hands(*part); });
  // Match the entries by name, because their order differs between versions. Go through the whole
  // table, because some versions list a name twice.
  for (const StaticPartEntry* at = part->entries; at && at->name; ++at) {
    void* ours = entry_named(at->name);
    *at->pointer = ours ? ours : at->null_function;
  }
}

// This does nothing, because it does not mean that the client has finished. Few clients call it,
// and more calls can follow it.
extern "C" PYITTBIND_EXPORT void __itt_api_fini(StaticPart*) {}

const IttTable* itt_table() {
  static constexpr IttTable kTable = {
#define POINT_TO_ENTRY(result, function, parameters) entry::function,
      ITT_ENTRY_POINTS(POINT_TO_ENTRY)
#undef POINT_TO_ENTRY
  };
  return &kTable;
}

const IttTable* pyittbind_collector_table() { return itt_table(); }
