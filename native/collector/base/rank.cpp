#include "base/rank.h"

#include <stdio.h>
#include <stdlib.h>

#include <algorithm>

#include "base/launcher.h"

namespace collector {
namespace {

// It holds two numbers: `offered.rank` and `offered.beside`.
constexpr char kInheritedRank[] = "PYITTBIND_RANK";

// What the variables said when the process began, and when they last said something else.
Launch first, changed;
// The variables have changed from one new rank to another. A process does that to start its
// workers, so neither rank is its own.
bool sets_ranks_for_children;
// The launch that the variables give this process.
Launch own;

struct {
  int32_t rank = -1;
  // This is 0 for an offer that was made to an ancestor.
  int32_t size = 0;
  // The rank that the variables gave at the time. An ancestor's offer holds only while they give
  // the same, since a child that gets another is a rank of its own.
  int32_t beside = -1;
} offered;

}  // namespace

void start_rank() {
  own = first = find_launch_or_own_workers();
  offered.beside = first.rank;
  if (const char* text = getenv(kInheritedRank))
    sscanf(text, "%10d %10d", &offered.rank, &offered.beside);
}

void inherit_rank() {
  changed = {};
  sets_ranks_for_children = false;
  reread_rank_variables();
  first = own;
  changed = {};
  offered.size = 0;
}

void reread_rank_variables() {
  Launch now = find_launch_or_own_workers();
  own = first;
  // Some programs remove their launcher's variables, to hide them from a library.
  if (now.nesting < first.nesting || (now.nesting == first.nesting && now.rank == first.rank))
    return;
  sets_ranks_for_children |=
      now.nesting == changed.nesting && now.rank != changed.rank && changed.rank >= 0;
  changed = now;
  if (!sets_ranks_for_children) own = now;
}

std::string offer_rank(int32_t rank, int32_t size) {
  if (rank < 0 || size < std::max({2, own.size, offered.size})) return "";
  offered = {rank, size, own.rank};
  if (rank == own.rank && !getenv(kInheritedRank)) return "";
  return std::to_string(offered.rank) + " " + std::to_string(offered.beside);
}

int32_t known_rank() {
  bool offer_holds = offered.rank >= 0 && (offered.size || offered.beside == own.rank);
  return offer_holds ? offered.rank : own.rank;
}

}  // namespace collector
