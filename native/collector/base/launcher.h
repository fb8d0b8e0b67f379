// Finds the launcher (torchrun, mpirun or srun) that started this process as one rank of a job.
#pragma once

#include <cstdint>

namespace collector {

struct Launch {
  // The launcher's environment variables, as pyittbind_collector_launcher returns them.
  const char* const* variables = nullptr;
  // This is -1 if the variables do not give it.
  int32_t rank = -1;
  // The number of ranks, or 0 if the variables do not give it.
  int32_t size = 0;
  // One launcher can start another. The outer one has the lower number, and 0 means no launcher.
  int nesting = 0;
};

// Reads the environment as it is now. A launcher counts only if its rank variable holds a number
// that is not negative. If none does, the result has the default values.
Launch find_launch();

// The same, but it also counts a program that starts its own ranks in the way that Lightning does.
// The result then has no `variables`.
Launch find_launch_or_own_workers();

// Returns a number below 2^62 that is the same throughout the job of the outermost launcher, and
// differs between jobs. It is 0 if no launcher names its job.
uint64_t launched_job();

}  // namespace collector
