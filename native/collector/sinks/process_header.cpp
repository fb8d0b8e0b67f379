#include "sinks/process_header.h"

#include <unistd.h>

#include <cstring>

#include "base/ancestors.h"
#include "base/clock.h"
#include "base/disk.h"
#include "base/lock.h"
#include "base/rank.h"
#include "base/text.h"

namespace collector {
namespace {

template <size_t size>
void fill(char (&field)[size], std::string_view text) {
  text.copy(field, size - 1);
}

}  // namespace

int32_t current_rank() {
  Lock lock;
  reread_rank_variables();
  return known_rank();
}

packed::FileHeader describe_process(uint32_t version, uint64_t job) {
  packed::FileHeader header{};
  std::memcpy(header.magic, packed::kMagic, sizeof header.magic);
  header.version = version;
  header.block_size = kBlockSize;
  header.pid = getpid();
  header.rank = current_rank();
  if (version > packed::kFirstVersion) {
    header.job = job;
    std::vector<uint32_t> pids = ancestor_pids(3);
    pids.resize(3);
    header.parent = pids[0], header.grandparent = pids[1], header.great_grandparent = pids[2];
  }
  fill(header.boot_id, trimmed(read_file("/proc/sys/kernel/random/boot_id").value_or("")));
  fill(header.command, read_file("/proc/self/cmdline").value_or(""));
  gethostname(header.host, sizeof header.host - 1);
  header.monotonic_ns = read_clock();
  header.realtime_ns = read_clock(CLOCK_REALTIME);
  return header;
}

}  // namespace collector
