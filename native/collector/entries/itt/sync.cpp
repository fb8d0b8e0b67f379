// Sync objects, through which a program reports its locks and barriers.

#include <unordered_map>

#include "entries/itt/entries.h"

namespace collector {
namespace {

struct SyncObject {
  const Name* name = nullptr;
  const Name* type = nullptr;
  uint32_t attribute = 0;
  // A server may give each request a lock, and name it after the request.
  NameKeeper name_keeper{};
};

using SyncObjects = std::unordered_map<const void*, SyncObject>;

// Every record names its object, because the object may have been created before the recording
// began, or the ring may have overwritten that record.
void record(const void* address, packed::SyncAction action, const char* name = nullptr,
            const char* type = nullptr, int attribute = 0) {
  with_thread([&](Thread& thread) {
    SyncObject object;
    {
      Lock lock;
      SyncObjects& objects = immortal<SyncObjects>();
      if (action == packed::kCreate)
        objects[address] = {nullptr, type ? intern_name(type) : nullptr, uint32_t(attribute)};
      if (name) objects[address].name = passing_name(name, objects[address].name_keeper);
      if (auto known = objects.find(address); known != objects.end()) object = known->second;
      if (action == packed::kDestroy) objects.erase(address);
    }
    Event event(Kind::kSync, collector_domain(), object.name);
    event.fields.type = action;
    event.fields.address = reinterpret_cast<uintptr_t>(address);
    event.fields.value = object.type ? object.type->index : 0;
    event.fields.count = object.attribute;
    event.type_name = object.type;
    thread.send_now(event);
  });
}

}  // namespace

namespace entry {

void sync_create(void* object, const char* type, const char* name, int attribute) {
  record(object, packed::kCreate, name, type, attribute);
}

void sync_set_name(void* object, const char* type, const char* name, int attribute) {
  sync_create(object, type, name, attribute);
}

void sync_rename(void* object, const char* name) { record(object, packed::kRename, name); }
void sync_destroy(void* object) { record(object, packed::kDestroy); }
void sync_prepare(void* object) { record(object, packed::kPrepare); }
void sync_cancel(void* object) { record(object, packed::kCancel); }
void sync_acquired(void* object) { record(object, packed::kAcquired); }
void sync_releasing(void* object) { record(object, packed::kReleasing); }

}  // namespace entry
}  // namespace collector
