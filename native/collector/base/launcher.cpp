#include "base/launcher.h"

#include <stdlib.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <iterator>

namespace collector {
namespace {

// Each row names a launcher's variable for the rank, its variable for the number of ranks and the
// variables that identify the job, and ends with null. The innermost launcher comes first,
// because torchrun may itself run under mpirun or srun.
constexpr const char* kLaunchers[][6] = {
    {"RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", nullptr},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE", nullptr},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", "PMIX_NAMESPACE", nullptr},
    {"PMI_RANK", "PMI_SIZE", "SLURM_JOB_ID", "SLURM_STEP_ID", nullptr},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID", "SLURM_STEP_ID", nullptr},
};

// A program that starts its own ranks nests inside every launcher but the first.
constexpr int kOwnWorkers = std::size(kLaunchers), kInnermost = kOwnWorkers + 1;

// Returns -1 unless the variable holds a number that is not negative.
int32_t number_in(const char* variable) {
  const char* text = getenv(variable);
  if (!text) return -1;
  int32_t number;
  auto [end, error] = std::from_chars(text, text + std::strlen(text), number);
  return error == std::errc() && !*end && number >= 0 ? number : -1;
}

}  // namespace

Launch find_launch() {
  for (int row = 0; row < kOwnWorkers; ++row) {
    const char* const* variables = kLaunchers[row];
    if (int32_t rank = number_in(variables[0]); rank >= 0)
      return {variables, rank, std::max(number_in(variables[1]), 0),
              row ? kOwnWorkers - row : kInnermost};
  }
  return {};
}

Launch find_launch_or_own_workers() {
  Launch outer = find_launch();
  int32_t local = number_in("LOCAL_RANK"), node = number_in("NODE_RANK");
  int32_t size = number_in("WORLD_SIZE"), per_node = number_in("LOCAL_WORLD_SIZE");
  // If the sizes agree, the outer launcher has started every rank, and these variables are copies.
  if (local < 0 || node < 0 || size < 1 || size == outer.size || outer.nesting == kInnermost)
    return outer;
  // Lightning does not say how many ranks a machine has, so only the first machine's are known.
  int64_t rank = node && per_node < 1 ? -1 : int64_t{node} * per_node + local;
  return {nullptr, rank < size ? static_cast<int32_t>(rank) : -1, size, kOwnWorkers};
}

uint64_t launched_job() {
  uint64_t hash = 0;
  for (const char* variable : {"SLURM_JOB_ID", "PMIX_NAMESPACE", "TORCHELASTIC_RUN_ID"}) {
    for (const char* letter = getenv(variable); letter && *letter; ++letter)
      hash = (hash ^ static_cast<unsigned char>(*letter)) * 0x100000001b3;
    if (hash) break;
  }
  return hash >> 2;
}

}  // namespace collector
