/* The calling thread's open regions, oldest first. */
#ifndef PYITTBIND_OMNITRACE_OPEN_REGIONS_H
#define PYITTBIND_OMNITRACE_OPEN_REGIONS_H

#include <stddef.h>

typedef struct OpenRegion {
  char* name;
  size_t capacity;
  int recorded;
} OpenRegion;

size_t open_regions_count(void);
const OpenRegion* open_regions_at(size_t index);

/* Copies the name. Without memory it warns once and returns 0. */
int open_regions_push(const char* name, int recorded);
void open_regions_remove(size_t index);

#endif
