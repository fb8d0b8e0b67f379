#include "memory.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "base/disk.h"
#include "file_thread.h"

namespace probes {
namespace {

// Some containers forbid process_vm_writev.
std::atomic<bool> is_forbidden{false};
// Where the C library keeps a thread's id, counted from the address that a pthread_t holds.
size_t id_offset;

bool read_through_proc(const iovec* ranges, size_t count, char* copy) {
  const collector::Descriptor file("/proc/self/mem", O_RDONLY);
  return std::all_of(ranges, ranges + count, [&](const iovec& one) {
    const auto offset = static_cast<off_t>(reinterpret_cast<uintptr_t>(one.iov_base));
    const ssize_t got = pread(file.number(), copy, one.iov_len, offset);
    copy += one.iov_len;
    return got == static_cast<ssize_t>(one.iov_len);
  });
}

bool read_ranges(const iovec* ranges, size_t count, char* copy, size_t size) {
  if (!is_forbidden) {
    // process_vm_readv would look up the pages of each range in turn. This way round, the ranges
    // are copied within nanoseconds of each other, so a running thread changes little in between.
    const iovec target{copy, size};
    const ssize_t got = process_vm_writev(getpid(), ranges, count, &target, 1, 0);
    if (got >= 0 || (errno != EPERM && errno != ENOSYS && errno != EACCES))
      return got == static_cast<ssize_t>(size);
    is_forbidden = true;
  }
  bool is_read = false;
  with_own_descriptors([&] { is_read = read_through_proc(ranges, count, copy); });
  return is_read;
}

}  // namespace

bool read_memory(const std::vector<iovec>& ranges, std::string& copy) {
  copy.clear();
  for (size_t first = 0; first < ranges.size(); first += IOV_MAX) {
    const size_t count = std::min<size_t>(ranges.size() - first, IOV_MAX), done = copy.size();
    size_t size = 0;
    for (size_t index = 0; index < count; ++index) size += ranges[first + index].iov_len;
    copy.resize(done + size);
    if (!read_ranges(&ranges[first], count, copy.data() + done, size)) return false;
  }
  return true;
}

bool read_memory(uintptr_t address, void* copy, size_t size) {
  const iovec one = range(address, size);
  return read_ranges(&one, 1, static_cast<char*>(copy), size);
}

// CPython 3.10 does not keep the kernel's id, and pthread's own calls may crash on an ended thread.
uint32_t thread_id_of(unsigned long pthread) {
  int32_t id = 0;
  return read_value(pthread + id_offset, id) && id > 0 ? id : 0;
}

bool prepare_thread_ids() {
  // A new thread looks, since its id differs from the pid and from small numbers such as flags.
  auto look = [](void*) -> void* {
    constexpr size_t kFurthest = 2048;
    const auto self = reinterpret_cast<uintptr_t>(reinterpret_cast<void*>(pthread_self()));
    int32_t word;
    for (size_t at = 0; !id_offset && at < kFurthest && read_value(self + at, word); at += 4)
      if (word == syscall(SYS_gettid)) id_offset = at;
    return nullptr;
  };
  pthread_t thread;
  if (!id_offset && pthread_create(&thread, nullptr, look, nullptr) == 0)
    pthread_join(thread, nullptr);
  return id_offset;
}

}  // namespace probes
