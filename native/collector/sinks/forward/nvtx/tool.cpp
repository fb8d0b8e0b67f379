#include "sinks/forward/nvtx/tool.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "base/disk.h"
#include "collector_version.h"
#include "core/warnings.h"

namespace collector::forward {
namespace {

// The tool may keep pointers into all of these.
constexpr unsigned kLargestModule = 16;
nvtx::Function functions[nvtx::kModuleEnd][kLargestModule];
nvtx::Function* places[nvtx::kModuleEnd][kLargestModule + 1];
nvtx::Function payload_slots[nvtx::kExtensionSlots], counter_slots[nvtx::kExtensionSlots];

// The size and alignment of each type up to kChar32. The first pair describes the table itself.
constexpr uint16_t kTypeSizes[][2] = {{28, 4},  {1, 1}, {1, 1}, {2, 2}, {2, 2}, {4, 4}, {4, 4},
                                      {8, 8},   {8, 8}, {8, 8}, {8, 8}, {1, 1}, {1, 1}, {2, 2},
                                      {2, 2},   {4, 4}, {4, 4}, {8, 8}, {8, 8}, {4, 4}, {8, 8},
                                      {16, 16}, {8, 8}, {8, 8}, {4, 4}, {1, 1}, {2, 2}, {4, 4}};

NvtxTool tool;
enum State : int { kUntried = 0, kBound = -1, kFailed = -2 };
// During the handshake this is the process's pid, so that a forked child does not wait for it.
std::atomic<int> state{kUntried};

int get_table(int module, nvtx::Function*** table, unsigned* count) {
  if (module < nvtx::kCore || module >= nvtx::kModuleEnd) return 0;
  for (unsigned call = 1; call < nvtx::kModuleSizes[module]; ++call)
    places[module][call] = &functions[module][call];
  if (table) *table = places[module];
  if (count) *count = nvtx::kModuleSizes[module];
  return 1;
}

void ignore_version(uint32_t) {}

const void* get_export(uint32_t id) {
  static constexpr nvtx::CallbackExport kCallbacks{sizeof kCallbacks, get_table};
  static constexpr nvtx::VersionExport kVersion{sizeof kVersion, nvtx::kVersion, 0, ignore_version};
  if (id == nvtx::kCallbackExport) return &kCallbacks;
  return id == nvtx::kVersionExport ? &kVersion : nullptr;
}

void offer_extension(void* library, uint16_t id, uint16_t revision, nvtx::Function* slots) {
  auto initialize = reinterpret_cast<int (*)(nvtx::Extension*)>(
      dlsym(library, "InitializeInjectionNvtxExtension"));
  nvtx::Segment segment{0, nvtx::kExtensionSlots, slots};
  const void* sizes = id == nvtx::kPayloadExtension ? kTypeSizes : nullptr;
  nvtx::Extension extension{nvtx::kVersion, sizeof extension, id, revision, 1, &segment, {}, sizes};
  if (initialize && !initialize(&extension)) std::memset(slots, 0, segment.count * sizeof *slots);
}

template <class Pointer>
void take(Pointer& ours, nvtx::Function theirs) {
  ours = reinterpret_cast<Pointer>(theirs);
}

// Returns what went wrong, or nothing.
std::string shake_hands(const char* path) {
  void* library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (!library) return dlerror();
  if (dlsym(library, "pyittbind_collector_table")) return "it is pyittbind's own collector";
  auto initialize =
      reinterpret_cast<int (*)(nvtx::GetExport)>(dlsym(library, "InitializeInjectionNvtx2"));
  if (!initialize) return "it is not an NVTX tool";
  if (!initialize(get_export)) return "it refused NVTX's handshake";
  offer_extension(library, nvtx::kPayloadExtension, nvtx::kPayloadRevision, payload_slots);
  offer_extension(library, nvtx::kCounterExtension, nvtx::kCounterRevision, counter_slots);

  const nvtx::Function* in_domain = functions[nvtx::kDomainCore];
  take(tool.create_domain, in_domain[nvtx::kCreateDomain]);
  take(tool.register_string, in_domain[nvtx::kRegisterString]);
  take(tool.push, in_domain[nvtx::kDomainPush]);
  take(tool.pop, in_domain[nvtx::kDomainPop]);
  take(tool.start, in_domain[nvtx::kDomainStart]);
  take(tool.end, in_domain[nvtx::kDomainEnd]);
  take(tool.mark, in_domain[nvtx::kDomainMark]);
  take(tool.name_thread, functions[nvtx::kCore][nvtx::kNameThread]);
  take(tool.register_schema, payload_slots[nvtx::kRegisterSchema]);
  take(tool.pop_with, payload_slots[nvtx::kPopRecords]);
  take(tool.submit_past, payload_slots[nvtx::kSubmitPast]);
  take(tool.register_counter, counter_slots[nvtx::kRegisterCounter]);
  take(tool.sample, counter_slots[nvtx::kSampleReal]);
  return tool.create_domain && tool.push && tool.pop ? "" : "it takes no ranges in domains";
}

// The wait is limited to about 10 seconds, because this thread may be in a library's constructor,
// and hold the dynamic loader's lock that the handshake needs.
void await_handshake() {
  static std::atomic<bool> has_given_up{false};
  Shield shield;
  for (unsigned tries = 0; state > 0 && !has_given_up && tries < 10'000; ++tries) usleep(1000);
  if (state <= 0) return;
  has_given_up = true;
  warn("the NVTX tool was slow to start, so some early events did not reach it");
}

}  // namespace

const char* named_nvtx_tool() {
  const char* path = getenv(nvtx::kToolVariable);
  if (!path || !*path) return nullptr;
  const char* slash = std::strrchr(path, '/');
  return std::strcmp(slash ? slash + 1 : path, PYITTBIND_COLLECTOR_FILE) ? path : nullptr;
}

const NvtxTool* find_nvtx_tool() {
  int seen = state.load(std::memory_order_acquire);
  if (seen < 0) return seen == kBound ? &tool : nullptr;
  const char* path = named_nvtx_tool();
  if (!path) return nullptr;
  if (seen != getpid() && state.compare_exchange_strong(seen, getpid())) {
    const std::string problem = shake_hands(path);
    // A failed look-up of ours must not turn up in the program's next dlerror().
    dlerror();
    state = problem.empty() ? kBound : kFailed;
    if (!problem.empty())
      warn(nvtx::kToolVariable + (" names " + std::string(path)) +
           ", which gets no events: " + problem);
  } else {
    await_handshake();
  }
  return state == kBound ? &tool : nullptr;
}

}  // namespace collector::forward
