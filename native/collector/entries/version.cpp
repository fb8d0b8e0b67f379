// Tells a package, which may be of another release, what this collector offers.

#include "collector_version.h"

const CollectorVersion* pyittbind_collector_version() {
  static constexpr CollectorVersion kVersion = {PYITTBIND_RELEASE, PYITTBIND_INTERFACE,
                                                PYITTBIND_OLDEST_PACKAGE,
                                                sizeof(IttTable) / sizeof(void*)};
  return &kVersion;
}
