// This process's rank, which may become known long after the process has started. The caller must
// hold the Lock.
#pragma once

#include <cstdint>
#include <string>

namespace collector {

// Notes what the environment says at the start, including a rank that the parent passed on.
void start_rank();

// A forked child keeps its parent's rank until it learns one of its own.
void inherit_rank();

// Takes the variables of launchers as they are now.
void reread_rank_variables();

// Offers a rank in a group of `size` processes. A process can belong to several groups, and the
// largest tells the most processes apart. So the offer is ignored if a larger group is known.
// Returns the value of PYITTBIND_RANK that passes the rank on to spawned children, which is empty
// if they need none.
std::string offer_rank(int32_t rank, int32_t size);

// Returns -1 if the rank is not known.
int32_t known_rank();

}  // namespace collector
