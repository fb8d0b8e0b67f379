#include "base/launcher.h"

#include <stdlib.h>

#include <charconv>
#include <cstring>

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

}  // namespace

Launch find_launch() {
  for (const char* const* variables : kLaunchers) {
    const char* text = getenv(variables[0]);
    if (!text) continue;
    int32_t rank;
    auto [end, error] = std::from_chars(text, text + std::strlen(text), rank);
    if (error == std::errc() && !*end && rank >= 0) return {variables, rank};
  }
  return {};
}

}  // namespace collector
