/* How our libraries other than the collector warn: on stderr, and in the trace. */
#ifndef PYITTBIND_WARNING_H
#define PYITTBIND_WARNING_H

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collector_api.h"
#include "collector_version.h"

/* A function of a library that dlopen has opened, with the type that its header declares. */
#define FIND_FUNCTION(library, function) ((__typeof__(&function))dlsym(library, #function))

/* Our collector, if this process uses it; otherwise NULL. Another profiler's is never loaded. */
static inline void* collector_in_use(void) {
  const char* named = getenv("INTEL_LIBITTNOTIFY64");
  const char* file = named ? strrchr(named, '/') : NULL;
  /* A warning can come before the program's first annotation has loaded the collector. */
  void* collector =
      file && strcmp(file + 1, PYITTBIND_COLLECTOR_FILE) == 0 ? dlopen(named, RTLD_LAZY) : NULL;
  return collector ? collector : dlopen(PYITTBIND_COLLECTOR_FILE, RTLD_LAZY | RTLD_NOLOAD);
}

/* Prints one line, and has `collector`, which may be NULL, note it in the traces that it writes. */
__attribute__((cold, format(printf, 2, 3))) static inline void warn_through(void* collector,
                                                                            const char* format,
                                                                            ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fprintf(stderr, "pyittbind: %s\n", message);
  if (collector && FIND_FUNCTION(collector, pyittbind_collector_note))
    FIND_FUNCTION(collector, pyittbind_collector_note)(message);
  /* A failed look-up of ours must not turn up in the program's next dlerror(). */
  dlerror();
}

/* Takes printf's arguments, and warns the first time that this place in the code is reached. */
#define WARN_ONCE_THROUGH(collector, ...)                     \
  do {                                                        \
    static int warned;                                        \
    if (!__atomic_exchange_n(&warned, 1, __ATOMIC_RELAXED)) { \
      const int programs_errno = errno;                       \
      warn_through(collector, __VA_ARGS__);                   \
      errno = programs_errno;                                 \
    }                                                         \
  } while (0)

#define WARN_ONCE(...) WARN_ONCE_THROUGH(collector_in_use(), __VA_ARGS__)

#endif
