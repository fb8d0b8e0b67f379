#include "loaded.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* If a fork happens during dl_iterate_phdr, glibc leaves its list of libraries locked in the child.
   So fork waits for this mutex. */
static pthread_mutex_t walking = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) { pthread_mutex_lock(&walking); }
static void unlock(void) { pthread_mutex_unlock(&walking); }

__attribute__((constructor)) static void guard_forks(void) { pthread_atfork(lock, unlock, unlock); }

static void walk(int (*visit)(struct dl_phdr_info*, size_t, void*), void* context) {
  lock();
  dl_iterate_phdr(visit, context);
  unlock();
}

static int read_loads(struct dl_phdr_info* library, size_t size, void* loads) {
  (void)size;
  *(unsigned long long*)loads = library->dlpi_adds;
  return 1;
}

unsigned long long loaded_count(void) {
  unsigned long long loads = 0;
  walk(read_loads, &loads);
  return loads;
}

typedef struct Search {
  const char* const* prefixes;
  char** paths;
  size_t count;
} Search;

static int note_match(struct dl_phdr_info* library, size_t size, void* context) {
  (void)size;
  Search* search = context;
  const char* slash = strrchr(library->dlpi_name, '/');
  const char* file = slash ? slash + 1 : library->dlpi_name;
  for (const char* const* prefix = search->prefixes; *prefix; prefix++) {
    if (strncmp(file, *prefix, strlen(*prefix)) != 0) continue;
    char** paths = realloc(search->paths, (search->count + 1) * sizeof *paths);
    if (!paths) return 1;
    search->paths = paths;
    paths[search->count++] = strdup(library->dlpi_name);
  }
  return 0;
}

void loaded_find(const char* const* prefixes, void (*found)(void* handle, void* context),
                 void* context) {
  /* The libraries are opened after the walk. Inside it, dlopen would take the dynamic loader's two
     locks in the wrong order. */
  Search search = {prefixes, NULL, 0};
  walk(note_match, &search);
  for (size_t index = 0; index < search.count; index++) {
    char* path = search.paths[index];
    void* handle = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (handle) found(handle, context);
    free(path);
  }
  free(search.paths);
}
