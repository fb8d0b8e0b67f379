#include "base/modules.h"

#include <limits.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>

#include "base/disk.h"
#include "base/lock.h"

namespace collector {
namespace {

std::atomic<unsigned> searches{0};

// Returns the first module that `accept` returns true for.
template <class Accept>
std::optional<dl_phdr_info> find_module(Accept accept) {
  struct Search {
    Accept accept;
    std::optional<dl_phdr_info> found;
  } search{accept, {}};
  {
    Lock lock;
    ++searches;
  }
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& ours = *static_cast<Search*>(data);
        if (ours.accept(*info)) ours.found = *info;
        return int{ours.found.has_value()};
      },
      &search);
  --searches;
  return search.found;
}

std::pair<uintptr_t, uintptr_t> addresses_of(const dl_phdr_info& info) {
  uintptr_t lowest = UINTPTR_MAX, end = 0;
  for (const auto* part = info.dlpi_phdr; part < info.dlpi_phdr + info.dlpi_phnum; ++part) {
    if (part->p_type != PT_LOAD) continue;
    lowest = std::min<uintptr_t>(lowest, info.dlpi_addr + part->p_vaddr);
    end = std::max<uintptr_t>(end, info.dlpi_addr + part->p_vaddr + part->p_memsz);
  }
  return {lowest - lowest % getpagesize(), end};
}

std::string build_id_of(const dl_phdr_info& info) {
  auto [lowest, end] = addresses_of(info);
  for (const auto* part = info.dlpi_phdr; part < info.dlpi_phdr + info.dlpi_phnum; ++part) {
    uintptr_t start = info.dlpi_addr + part->p_vaddr;
    if (part->p_type != PT_NOTE || start < lowest || start + part->p_memsz > end) continue;
    size_t alignment = part->p_align == 8 ? 8 : 4;
    auto padded = [=](size_t size) { return (size + alignment - 1) / alignment * alignment; };
    std::string_view notes(reinterpret_cast<const char*>(start), part->p_memsz);
    for (ElfW(Nhdr) note; notes.size() >= sizeof note;) {
      std::memcpy(&note, notes.data(), sizeof note);
      size_t content = padded(sizeof note + note.n_namesz);
      if (content + note.n_descsz > notes.size()) break;
      if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note, 3) == "GNU")
        return std::string(notes.substr(content, note.n_descsz));
      notes.remove_prefix(std::min(padded(content + note.n_descsz), notes.size()));
    }
  }
  return {};
}

}  // namespace

std::string executable_path() {
  std::string path(PATH_MAX, '\0');
  path.resize(std::max<ssize_t>(readlink("/proc/self/exe", path.data(), path.size()), 0));
  return path;
}

Module module_at(const void* pointer) {
  auto address = reinterpret_cast<uintptr_t>(pointer);
  auto info = find_module([=](const dl_phdr_info& one) {
    auto [lowest, end] = addresses_of(one);
    return lowest <= address && address < end;
  });
  if (!info) return {};
  auto [lowest, end] = addresses_of(*info);
  std::string path = info->dlpi_name[0] ? info->dlpi_name : executable_path();
  // The kernel's own module has a name without a slash, and no file.
  if (path.find('/') != path.npos) path = absolute_path(path);
  return {lowest, end, info->dlpi_addr, path, build_id_of(*info)};
}

uint64_t count_module_changes() {
  auto first = find_module([](const dl_phdr_info&) { return true; });
  return first ? first->dlpi_adds + first->dlpi_subs : 0;
}

void wait_for_module_searches() {
  // The wait is limited to about a second, since a search may itself be waiting for this thread.
  Shield shield;
  for (unsigned tries = 0; searches && tries < 10'000; ++tries) usleep(50);
}

void forget_module_searches() { searches = 0; }

}  // namespace collector
