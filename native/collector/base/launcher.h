// Finds the launcher (torchrun, mpirun or srun) that started this process as one rank of a job.
#pragma once

#include <cstdint>

namespace collector {

struct Launch {
  // The launcher's environment variables, as pyittbind_collector_launcher returns them.
  const char* const* variables = nullptr;
  int32_t rank = -1;
};

// Reads the environment as it is now. A launcher counts only if its rank variable holds a number
// that is not negative. If none does, the result has the default values.
Launch find_launch();

}  // namespace collector
