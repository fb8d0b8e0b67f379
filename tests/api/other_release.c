/* Stands in for the collector of another release.

   Linked to the real collector, it has all of that one's exports but for the version. Otherwise it
   has only a table, as if the rest had been dropped. */
#include "collector_version.h"

const CollectorVersion* pyittbind_collector_version(void) {
  static const CollectorVersion version = {"9.9.9", 99, OLDEST_PACKAGE, ENTRY_POINTS};
  return &version;
}

#ifdef ONLY_A_TABLE
PYITTBIND_EXPORT const IttTable* pyittbind_collector_table(void) {
  static const IttTable table;
  return &table;
}
#endif
