// The names of threads, and the sync objects that they wait for.

#include <pthread.h>

#include "core/thread_directory.h"
#include "entries/nvtx/entries.h"
#include "entries/nvtx/handles.h"
#include "entries/nvtx/translation.h"

namespace collector::from_nvtx {
namespace {

// That thread may never record, so the caller writes the name for it.
void name_other_thread(Thread& caller, uint32_t tid, std::string_view name) {
  if (name.size() > kMaxThreadName) warn("a thread name was cut to 1,024 bytes");
  Event event(Kind::kThreadName);
  event.data = name.substr(0, kMaxThreadName);
  event.fields.within_tid = tid;
  {
    Lock lock;
    thread_directory()[tid].name = event.data;
    // That thread learns of it when it next renews its copy of the shared state.
    advance_epoch();
  }
  event.time = caller.clock.now();
  caller.send(event, active_outputs & ~outputs_without_nvtx);
}

template <class Char>
void name_thread(uint32_t tid, const Char* text) {
  if (!text) return;
  std::string name;
  auto read = [&](Thread& thread) {
    name = to_utf8(text);
    // Many programs pass pthread_self() and not the kernel's id.
    const auto posix_id = static_cast<uint32_t>((uintptr_t)pthread_self());
    const bool is_own = tid == thread.tid || tid == posix_id;
    if (!is_own && tid) name_other_thread(thread, tid, name);
    return is_own;
  };
  translate(read, [&](const IttTable& itt) { itt.thread_set_name(name.c_str()); });
}

// ITT knows a sync object by its address. These lie above any real one.
constexpr nvtx::Handle kFirstSyncObject = uint64_t{1} << 62;

// ITT's sync objects have no domain, so the domain's name becomes the object's type.
nvtx::Handle create_sync(nvtx::Handle handle, const nvtx::SyncAttributes* given) {
  static std::atomic<nvtx::Handle> next{kFirstSyncObject};
  const Domain* domain = nullptr;
  nvtx::Handle object = 0;
  std::string name;
  auto read = [&](Thread&) {
    domain = domain_or_default(handle);
    if (given && given->version && given->size >= sizeof *given)
      name = text_of(given->message_type, given->message);
    else
      warn("an NVTX sync object's attributes were NULL or had no valid version and size");
    return domain->handle.flags != 0;
  };
  translate(read, [&](const IttTable& itt) {
    object = next++;
    itt.sync_create(reinterpret_cast<void*>(object), domain->text.data(), name.c_str(), 0);
  });
  return object;
}

template <void (*IttTable::*call)(void*)>
void use_sync(nvtx::Handle object) {
  translate([&](Thread&) { return object >= kFirstSyncObject; },
            [&](const IttTable& itt) { (itt.*call)(reinterpret_cast<void*>(object)); });
}

}  // namespace

void offer_threads(const Client& client) {
  client.offer(nvtx::kNameThread, name_thread<char>);
  client.offer(nvtx::kNameThreadWide, name_thread<wchar_t>);
  client.offer(nvtx::kSyncCreate, create_sync);
  client.offer(nvtx::kSyncDestroy, use_sync<&IttTable::sync_destroy>);
  client.offer(nvtx::kSyncPrepare, use_sync<&IttTable::sync_prepare>);
  client.offer(nvtx::kSyncCancel, use_sync<&IttTable::sync_cancel>);
  client.offer(nvtx::kSyncAcquired, use_sync<&IttTable::sync_acquired>);
  client.offer(nvtx::kSyncReleasing, use_sync<&IttTable::sync_releasing>);
}

}  // namespace collector::from_nvtx
