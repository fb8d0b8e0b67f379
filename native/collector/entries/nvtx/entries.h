// Connects NVTX's handshake with its entry points. Each family has a file in this folder.
#pragma once

#include "nvtx_abi.h"

namespace collector::from_nvtx {

// The function pointers that one handshake lets us fill in. A call is left out if the client has no
// place for it, because it is older than the call or is asking about another extension.
struct Client {
  template <class Function>
  void offer(nvtx::CoreCall call, Function* ours) const {
    put(modules[nvtx::kCore].place(call), ours);
  }
  template <class Function>
  void offer(nvtx::DomainCall call, Function* ours) const {
    put(modules[nvtx::kDomainCore].place(call), ours);
  }
  template <class Function>
  void offer(nvtx::SyncCall call, Function* ours) const {
    put(modules[nvtx::kSync].place(call), ours);
  }
  template <class Function>
  void offer(nvtx::PayloadCall call, Function* ours) const {
    if (call < payloads.count) put(&payloads.slots[call], ours);
  }
  template <class Function>
  void offer(nvtx::CounterCall call, Function* ours) const {
    if (call < counters.count) put(&counters.slots[call], ours);
  }

  struct Module {
    nvtx::Function* place(unsigned call) const { return call < count ? places[call] : nullptr; }
    nvtx::Function** places = nullptr;
    unsigned count = 0;
  };
  Module modules[nvtx::kModuleEnd];
  nvtx::Segment payloads{}, counters{};

 private:
  // Another thread of the client may already be reading the pointer.
  template <class Function>
  static void put(nvtx::Function* place, Function* ours) {
    if (place) __atomic_store_n(place, reinterpret_cast<nvtx::Function>(ours), __ATOMIC_RELEASE);
  }
};

void offer_handles(const Client& client);
void offer_ranges(const Client& client);
void offer_schemas(const Client& client);
void offer_counters(const Client& client);
void offer_threads(const Client& client);

}  // namespace collector::from_nvtx
