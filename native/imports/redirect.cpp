#include "redirect.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <utility>

namespace imports {
namespace {

const ElfW(Phdr) * segment_at(const dl_phdr_info& library, ElfW(Word) type, uintptr_t address) {
  for (int index = 0; index < library.dlpi_phnum; index++) {
    const ElfW(Phdr) & segment = library.dlpi_phdr[index];
    if (segment.p_type == type && address - library.dlpi_addr - segment.p_vaddr < segment.p_memsz)
      return &segment;
  }
  return nullptr;
}

uintptr_t dynamic_value(const dl_phdr_info& library, ElfW(Sxword) tag) {
  for (int index = 0; index < library.dlpi_phnum; index++) {
    const ElfW(Phdr) & segment = library.dlpi_phdr[index];
    if (segment.p_type != PT_DYNAMIC) continue;
    auto* entry = reinterpret_cast<const ElfW(Dyn)*>(library.dlpi_addr + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; entry++)
      if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

template <typename Item>
const Item* dynamic_table(const dl_phdr_info& library, ElfW(Sxword) tag) {
  // glibc has added the library's address to these values, and musl has not.
  const uintptr_t value = dynamic_value(library, tag);
  return reinterpret_cast<const Item*>(value + (value < library.dlpi_addr ? library.dlpi_addr : 0));
}

bool overwrite(const dl_phdr_info& library, uintptr_t slot, void* function) {
  const uintptr_t page_size = getpagesize(), page = slot & ~(page_size - 1);
  // The loader has made a page read-only if its last byte lies in this segment.
  const bool is_protected = segment_at(library, PT_GNU_RELRO, page + page_size - 1);
  if (is_protected && mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ | PROT_WRITE))
    return false;
  __atomic_store_n(reinterpret_cast<void**>(slot), function, __ATOMIC_RELEASE);
  if (is_protected) mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ);
  return true;
}

struct Search {
  const void* importer;
  const char* name;
  void* function;  // Null to change nothing.
  bool is_done = false;
  void* current = nullptr;
};

int search_library(dl_phdr_info* library, size_t, void* argument) {
  Search& wanted = *static_cast<Search*>(argument);
  if (!segment_at(*library, PT_LOAD, reinterpret_cast<uintptr_t>(wanted.importer))) return 0;
  const auto* symbols = dynamic_table<ElfW(Sym)>(*library, DT_SYMTAB);
  const char* names = dynamic_table<char>(*library, DT_STRTAB);
  for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    const auto* imports = dynamic_table<ElfW(Rela)>(*library, table);
    const size_t count = dynamic_value(*library, size) / sizeof *imports;
    for (size_t index = 0; index < count; index++) {
      const char* name = names + symbols[ELF64_R_SYM(imports[index].r_info)].st_name;
      if (strcmp(name, wanted.name) != 0) continue;
      const uintptr_t slot = library->dlpi_addr + imports[index].r_offset;
      // Until its first call, an import may lead to a stub in the library itself.
      const uintptr_t current = *reinterpret_cast<uintptr_t*>(slot);
      if (!segment_at(*library, PT_LOAD, current))
        wanted.current = reinterpret_cast<void*>(current);
      if (wanted.function && overwrite(*library, slot, wanted.function)) wanted.is_done = true;
    }
  }
  return 1;
}

}  // namespace

void* imported(const void* importer, const char* name) {
  Search wanted{importer, name, nullptr};
  dl_iterate_phdr(search_library, &wanted);
  return wanted.current;
}

bool redirect(const void* importer, const char* name, void* function) {
  Search wanted{importer, name, function};
  dl_iterate_phdr(search_library, &wanted);
  return wanted.is_done;
}

}  // namespace imports
