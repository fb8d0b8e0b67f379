// Gives a client our entry points. Each library that uses NVTX has a loader of its own, which opens
// the collector at the first NVTX call, and comes back at the first call of each extension.

#include "entries/call.h"
#include "entries/nvtx/entries.h"
#include "entries/nvtx/handles.h"

namespace collector::from_nvtx {
namespace {

void serve(const Client& client) {
  guarded(prepare_default_domain);
  for (auto offer : {offer_handles, offer_ranges, offer_schemas, offer_counters, offer_threads})
    offer(client);
}

}  // namespace
}  // namespace collector::from_nvtx

using namespace collector;

extern "C" PYITTBIND_EXPORT int InitializeInjectionNvtx2(nvtx::GetExport get_export) {
  const auto* callbacks = static_cast<const nvtx::CallbackExport*>(
      get_export ? get_export(nvtx::kCallbackExport) : nullptr);
  if (!callbacks || callbacks->size < sizeof *callbacks || !callbacks->get_table) return 0;
  from_nvtx::Client client;
  for (nvtx::Module number : {nvtx::kCore, nvtx::kDomainCore, nvtx::kSync}) {
    auto& module = client.modules[number];
    if (!callbacks->get_table(number, &module.places, &module.count) || !module.places) module = {};
  }
  from_nvtx::serve(client);
  guarded([] { explain("attached to a client of NVTX"); });
  return 1;
}

// This returns 1 even for an extension that we ignore. After a 0, the client would take every
// domain to be switched off.
extern "C" PYITTBIND_EXPORT int InitializeInjectionNvtxExtension(nvtx::Extension* extension) {
  if (!extension || !extension->segment_count || !extension->segments) return 1;
  if (!extension->segments->slots) return 1;
  const bool is_payloads = extension->id == nvtx::kPayloadExtension;
  if (!is_payloads && extension->id != nvtx::kCounterExtension) return 1;
  const uint16_t oldest = is_payloads ? nvtx::kOldestPayloadRevision : nvtx::kCounterRevision;
  const uint16_t newest = is_payloads ? nvtx::kPayloadRevision : nvtx::kCounterRevision;
  from_nvtx::Client client;
  if (extension->revision >= oldest && extension->revision <= newest)
    (is_payloads ? client.payloads : client.counters) = *extension->segments;
  else
    guarded([&] {
      warn(std::string("a library uses an unknown revision of NVTX's ") +
           (is_payloads ? "payloads" : "counters") + ", so the calls that take them are left out");
    });
  from_nvtx::serve(client);
  return 1;
}
