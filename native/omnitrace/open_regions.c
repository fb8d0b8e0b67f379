#include "open_regions.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "warning.h"

/* Entries past `count` keep their name buffers, so a program that pushes the same regions again and
   again allocates nothing. */
typedef struct Stack {
  OpenRegion* regions;
  size_t count, capacity;
} Stack;

static _Thread_local Stack stack;
static pthread_key_t cleanup;
static int has_cleanup;

static void release(void* unused) {
  (void)unused;
  for (size_t index = 0; index < stack.capacity; index++) free(stack.regions[index].name);
  free(stack.regions);
  stack = (Stack){NULL, 0, 0};
}

static void create_cleanup(void) { has_cleanup = pthread_key_create(&cleanup, release) == 0; }

static int grow(void) {
  const size_t capacity = stack.capacity ? 2 * stack.capacity : 8;
  OpenRegion* regions = realloc(stack.regions, capacity * sizeof *regions);
  if (!regions) return 0;
  memset(regions + stack.capacity, 0, (capacity - stack.capacity) * sizeof *regions);
  stack.regions = regions;
  stack.capacity = capacity;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_cleanup);
  if (has_cleanup) pthread_setspecific(cleanup, &stack);
  return 1;
}

static int store_name(OpenRegion* region, const char* name) {
  const size_t size = strlen(name) + 1;
  if (size > region->capacity) {
    char* buffer = realloc(region->name, size);
    if (!buffer) return 0;
    region->name = buffer;
    region->capacity = size;
  }
  memcpy(region->name, name, size);
  return 1;
}

size_t open_regions_count(void) { return stack.count; }

const OpenRegion* open_regions_at(size_t index) { return &stack.regions[index]; }

int open_regions_push(const char* name, int recorded) {
  if ((stack.count < stack.capacity || grow()) && store_name(&stack.regions[stack.count], name)) {
    stack.regions[stack.count++].recorded = recorded;
    return 1;
  }
  WARN_ONCE("out of memory: some omnitrace regions are not recorded");
  return 0;
}

void open_regions_remove(size_t index) {
  const OpenRegion spare = stack.regions[index];
  stack.count--;
  memmove(&stack.regions[index], &stack.regions[index + 1], (stack.count - index) * sizeof spare);
  stack.regions[stack.count] = spare;
}
