/* The version of the private interface between the package and the collector: the exports of
   the other collector_*.h headers, IttTable, and the stream that a subscriber reads.

   The two often come from different releases, because `pyittbind run` of one environment can start
   the Python of another. Release 0.1.0 has version 1 and checks nothing, so the interface only
   ever grows: exports keep their meaning, and new entry points go at the end of IttTable.
   docs/architecture.md says when to raise each number. */
#ifndef PYITTBIND_COLLECTOR_VERSION_H
#define PYITTBIND_COLLECTOR_VERSION_H

#include "itt_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PYITTBIND_COLLECTOR_FILE "libpyittbind-collector.so"

enum {
  PYITTBIND_INTERFACE = 5,
  /* The oldest interface of a collector that this release's package can use. */
  PYITTBIND_OLDEST_COLLECTOR = 1,
  /* The oldest interface of a package that this release's collector can serve. */
  PYITTBIND_OLDEST_PACKAGE = 1
};

/* Every release reads this struct, so its fields never change. */
typedef struct CollectorVersion {
  const char* release; /* Such as "0.2.0". */
  uint32_t interface;
  uint32_t oldest_package;
  uint32_t entry_points; /* How many pointers its IttTable holds. */
} CollectorVersion;

/* Starts nothing. The collector of release 0.1.0 lacks this export. */
PYITTBIND_EXPORT const CollectorVersion* pyittbind_collector_version(void);

#ifdef __cplusplus
}
#endif
#endif
