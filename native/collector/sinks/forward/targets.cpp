#include "sinks/forward/targets.h"

#include <algorithm>

#include "base/lock.h"

// X(value of PYITTBIND_FORWARD, function that makes its back end, whether "auto" tries it)
/* clang-format off */
#define FORWARD_TARGETS(X) \
  X("omnitrace", make_omnitrace, true) \
  X("rocprof-sys", make_omnitrace, false) \
  X("roctx", make_roctx, true) \
  X("nvtx", make_nvtx, false)
/* clang-format on */

namespace collector::forward {

#define DECLARE_MAKER(word, make, in_auto) std::unique_ptr<BackEnd> make();
FORWARD_TARGETS(DECLARE_MAKER)
#undef DECLARE_MAKER

namespace {

struct Target {
  std::string_view word;
  std::unique_ptr<BackEnd> (*make)();
  bool in_auto;
};

constexpr Target kTargets[] = {
#define LIST_TARGET(word, make, in_auto) {word, make, in_auto},
    FORWARD_TARGETS(LIST_TARGET)
#undef LIST_TARGET
};

struct Description {
  Description() {
    for (const Target& target : kTargets)
      text.append(&target + 1 == std::end(kTargets) ? " or " : ", ").append(target.word);
  }
  std::string text = "auto";
};

}  // namespace

bool is_target(std::string_view word) {
  return word == "auto" || std::any_of(std::begin(kTargets), std::end(kTargets),
                                       [&](const Target& target) { return target.word == word; });
}

const char* describe_targets() { return immortal<Description>().text.c_str(); }

std::vector<std::unique_ptr<BackEnd>> make_back_ends(std::string_view word) {
  std::vector<std::unique_ptr<BackEnd>> back_ends;
  for (const Target& target : kTargets)
    if (word == "auto" ? target.in_auto : word == target.word) back_ends.push_back(target.make());
  return back_ends;
}

}  // namespace collector::forward
