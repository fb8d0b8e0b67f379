#include "sinks/process_header.h"

#include <stdlib.h>
#include <unistd.h>

#include <charconv>
#include <cstring>

#include "base/clock.h"
#include "base/disk.h"
#include "base/text.h"

namespace collector {
namespace {

// Innermost launcher first: torchrun may itself run under mpirun or srun.
constexpr const char* kRankVariables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                          "SLURM_PROCID"};

int32_t rank() {
  for (const char* variable : kRankVariables) {
    const char* text = getenv(variable);
    if (!text) continue;
    int32_t value;
    auto [end, error] = std::from_chars(text, text + std::strlen(text), value);
    if (error == std::errc() && !*end && value >= 0) return value;
  }
  return -1;
}

template <size_t size>
void fill(char (&field)[size], std::string_view text) {
  text.copy(field, size - 1);
}

}  // namespace

packed::FileHeader describe_process() {
  packed::FileHeader header{};
  std::memcpy(header.magic, packed::kMagic, sizeof header.magic);
  header.version = packed::kVersion;
  header.block_size = kBlockSize;
  header.pid = getpid();
  header.rank = rank();
  fill(header.boot_id, trimmed(read_file("/proc/sys/kernel/random/boot_id").value_or("")));
  fill(header.command, read_file("/proc/self/cmdline").value_or(""));
  gethostname(header.host, sizeof header.host - 1);
  header.monotonic_ns = read_clock();
  header.realtime_ns = read_clock(CLOCK_REALTIME);
  return header;
}

}  // namespace collector
