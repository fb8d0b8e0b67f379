// CPython has no way to take the GIL with a time limit. Nor can another thread take it for the
// caller, or tell the caller that it is free, since a third thread may take it in between.
//
// CPython waits by calling pthread_cond_timedwait in a loop. This file puts a function of its own
// into the interpreter's import table under that name. For a thread inside `take_gil`, that
// function can jump out of the loop. For every other thread it only passes the call on.
#include "gil.h"

#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <cstdint>
#include <initializer_list>
#include <utility>

#include "python_abi.h"
#include "warning.h"

namespace gate {
namespace {

struct Wait {
  Patience* patience;
  bool has_waited;
  jmp_buf way_out;
};

// This is not a thread_local variable, whose first use may need the dynamic loader's lock.
pthread_key_t current_wait;
bool can_give_up;

// Waits as asked, but wakes early if the program has set a very long switch interval.
int wait_briefly(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* until) {
  // The condition's clock cannot be read from it, but the two possible ones are decades apart.
  timespec soon;
  clock_gettime(CLOCK_REALTIME, &soon);
  if (until->tv_sec < soon.tv_sec / 2) clock_gettime(CLOCK_MONOTONIC, &soon);
  soon.tv_sec++;
  if (until->tv_sec <= soon.tv_sec) return pthread_cond_timedwait(condition, mutex, until);
  const int result = pthread_cond_timedwait(condition, mutex, &soon);
  return result == ETIMEDOUT ? 0 : result;
}

int wait_one_round(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* until) {
  Wait* wait = static_cast<Wait*>(pthread_getspecific(current_wait));
  if (!wait) return pthread_cond_timedwait(condition, mutex, until);
  // Leaving before a round, not after one, never uses up a wake-up that another waiter needs.
  if (wait->patience->gives_up(wait->has_waited)) {
    pthread_mutex_unlock(mutex);
    _longjmp(wait->way_out, 1);
  }
  wait->has_waited = true;
  return wait_briefly(condition, mutex, until);
}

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

bool replace_import(const dl_phdr_info& library, uintptr_t slot) {
  const uintptr_t page_size = getpagesize(), page = slot & ~(page_size - 1);
  // The loader has made a page read-only if its last byte lies in this segment.
  const bool is_protected = segment_at(library, PT_GNU_RELRO, page + page_size - 1);
  if (is_protected && mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ | PROT_WRITE))
    return false;
  __atomic_store_n(reinterpret_cast<decltype(&wait_one_round)*>(slot), &wait_one_round,
                   __ATOMIC_RELEASE);
  if (is_protected) mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ);
  return true;
}

int replace_in_interpreter(dl_phdr_info* library, size_t, void* replaced) {
  if (!segment_at(*library, PT_LOAD, reinterpret_cast<uintptr_t>(&PyGILState_Ensure))) return 0;
  const auto* symbols = dynamic_table<ElfW(Sym)>(*library, DT_SYMTAB);
  const char* names = dynamic_table<char>(*library, DT_STRTAB);
  for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    const auto* imports = dynamic_table<ElfW(Rela)>(*library, table);
    const size_t count = dynamic_value(*library, size) / sizeof *imports;
    for (size_t index = 0; index < count; index++) {
      const char* name = names + symbols[ELF64_R_SYM(imports[index].r_info)].st_name;
      if (strcmp(name, "pthread_cond_timedwait") == 0 &&
          replace_import(*library, library->dlpi_addr + imports[index].r_offset))
        *static_cast<bool*>(replaced) = true;
    }
  }
  return 1;
}

}  // namespace

// A thread that Python did not start keeps the thread state that an abandoned wait made for it.
// Freeing that needs the GIL, and the thread's next call uses it and then frees it.
int take_gil(Patience& patience) {
  if (!can_give_up) return PyGILState_Ensure();
  Wait wait;
  wait.patience = &patience;
  wait.has_waited = false;
  if (_setjmp(wait.way_out)) {
    pthread_setspecific(current_wait, nullptr);
    return kGaveUp;
  }
  pthread_setspecific(current_wait, &wait);
  const int state = PyGILState_Ensure();
  pthread_setspecific(current_wait, nullptr);
  return state;
}

void prepare_gil_waits() {
  if (pthread_key_create(&current_wait, nullptr) == 0)
    dl_iterate_phdr(replace_in_interpreter, &can_give_up);
  if (!can_give_up)
    WARN_ONCE(
        "in this build of Python, omnitrace calls wait for the GIL with no time limit; "
        "if that deadlocks, give configure() queued=True");
}

}  // namespace gate
