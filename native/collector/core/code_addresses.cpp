#include "core/code_addresses.h"

#include <unwind.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/lock.h"
#include "core/registry.h"

namespace collector {
namespace {

constexpr unsigned kPageBits = 12;

struct KnownModule {
  Module module;
  Event definition{Kind::kModule};
};

// Where a page of code belongs.
struct Page {
  const KnownModule* home;
  uint64_t generation;
};

struct KnownCode {
  // Every module so far, unloaded ones too, by its lowest address as that is recorded.
  std::map<uint64_t, KnownModule> modules;
  // This saves asking the loader, which is slow. It holds until a module is loaded or unloaded.
  std::unordered_map<uintptr_t, Page> pages;
  uint64_t module_changes = 0;
};

uint64_t in_generation(uintptr_t address, uint64_t generation) {
  return address + (generation << packed::kGenerationShift);
}

Page define(KnownCode& known, const Module& module, uint64_t generation) {
  uint64_t lowest = in_generation(module.lowest, generation);
  KnownModule& added = known.modules[lowest] = {module};
  packed::Fields& fields = added.definition.fields;
  fields.address = lowest;
  fields.value = in_generation(module.bias, generation);
  fields.bytes = module.end - module.lowest;
  uint64_t build_id[2] = {};
  module.build_id.copy(reinterpret_cast<char*>(build_id), sizeof build_id);
  added.definition.set_id({build_id[0], build_id[1]});
  added.definition.data = added.module.path;
  add_definition(added.definition);
  return {&added, generation};
}

// A new module gets the lowest generation in which its addresses are free.
Page place(KnownCode& known, const Module& module, uintptr_t address) {
  uintptr_t lowest = module.lowest ? module.lowest : address;
  uintptr_t end = module.lowest ? module.end : address + 1;
  std::set<uint64_t> taken;
  for (const auto& [recorded, other] : known.modules) {
    uint64_t generation = (recorded - other.module.lowest) >> packed::kGenerationShift;
    if (other.module == module) return {&other, generation};
    if (other.module.lowest < end && lowest < other.module.end) taken.insert(generation);
  }
  uint64_t generation = 0;
  while (taken.count(generation)) ++generation;
  if (module.lowest && generation < packed::kNoModuleGeneration)
    return define(known, module, generation);
  return {nullptr, generation ? packed::kNoModuleGeneration : 0};
}

void notice_module_changes() {
  uint64_t changes = count_module_changes();
  Lock lock;
  KnownCode& known = immortal<KnownCode>();
  if (changes <= known.module_changes) return;
  known.module_changes = changes;
  known.pages.clear();
}

Page page_of(uintptr_t address) {
  KnownCode& known = immortal<KnownCode>();
  {
    Lock lock;
    auto page = known.pages.find(address >> kPageBits);
    if (page != known.pages.end()) return page->second;
  }
  Module module = module_at(reinterpret_cast<const void*>(address));
  Lock lock;
  return known.pages[address >> kPageBits] = place(known, module, address);
}

}  // namespace

uint64_t address_to_record(const void* pointer) {
  notice_module_changes();
  auto address = reinterpret_cast<uintptr_t>(pointer);
  return in_generation(address, page_of(address).generation);
}

const Event* definition_of_module_at(uint64_t address) {
  Lock lock;
  const auto& modules = immortal<KnownCode>().modules;
  auto above = modules.upper_bound(address);
  if (above == modules.begin()) return nullptr;
  const Event& definition = std::prev(above)->second.definition;
  return address - definition.fields.address < definition.fields.bytes ? &definition : nullptr;
}

void NativeStack::capture() {
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* self) {
        auto& stack = *static_cast<NativeStack*>(self);
        if (uintptr_t address = _Unwind_GetIP(context)) stack.frames_[stack.count_++] = address;
        return stack.count_ < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      this);
  notice_module_changes();
  const KnownModule* ours = page_of(reinterpret_cast<uintptr_t>(&address_to_record)).home;
  size_t kept = 0;
  for (size_t frame = 0; frame < count_; ++frame)
    if (Page page = page_of(frames_[frame]); page.home != ours)
      frames_[kept++] = in_generation(frames_[frame], page.generation);
  count_ = kept;
}

}  // namespace collector
