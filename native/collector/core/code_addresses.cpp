#include "core/code_addresses.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <list>
#include <unordered_map>

#include "base/disk.h"
#include "base/lock.h"
#include "core/registry.h"

namespace collector {
namespace {

constexpr unsigned kPageBits = 12;

struct KnownCode {
  std::list<Module> modules;
  // Maps each page to the lowest address of its module, because the loader's own look-up is slow.
  std::unordered_map<uintptr_t, uintptr_t> pages;
};

// Defines the module that holds the address, unless it is known. Returns the module's lowest
// address.
uintptr_t define_module(uintptr_t address) {
  KnownCode& known = immortal<KnownCode>();
  {
    Lock lock;
    auto page = known.pages.find(address >> kPageBits);
    if (page != known.pages.end()) return page->second;
  }
  Module module = module_at(reinterpret_cast<const void*>(address));
  Lock lock;
  known.pages[address >> kPageBits] = module.lowest;
  if (module.lowest && !std::count(known.modules.begin(), known.modules.end(), module)) {
    Event definition(Kind::kModule);
    definition.fields.address = module.lowest;
    definition.fields.value = module.bias;
    definition.data = known.modules.emplace_back(module).path;
    add_definition(definition);
  }
  return module.lowest;
}

}  // namespace

std::string executable_path() {
  std::string path(PATH_MAX, '\0');
  path.resize(std::max<ssize_t>(readlink("/proc/self/exe", path.data(), path.size()), 0));
  return path;
}

Module module_at(const void* address) {
  Dl_info info;
  link_map* map;
  if (!dladdr1(address, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP)) return {};
  return {reinterpret_cast<uintptr_t>(info.dli_fbase), map->l_addr,
          map->l_name[0] ? absolute_path(map->l_name) : executable_path()};
}

void define_module_at(const void* address) { define_module(reinterpret_cast<uintptr_t>(address)); }

void NativeStack::capture() {
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* self) {
        auto& stack = *static_cast<NativeStack*>(self);
        if (uintptr_t address = _Unwind_GetIP(context)) stack.frames_[stack.count_++] = address;
        return stack.count_ < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      this);
  uintptr_t ours = define_module(reinterpret_cast<uintptr_t>(&module_at));
  uint64_t* end = std::remove_if(frames_, frames_ + count_,
                                 [&](uint64_t address) { return define_module(address) == ours; });
  count_ = end - frames_;
}

}  // namespace collector
