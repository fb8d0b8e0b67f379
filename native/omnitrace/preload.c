/* In LD_PRELOAD, bridges AMD's own copies of the user library to ITT. It replaces none of their
   functions, so a program that sets callbacks, or runs under AMD's runtime, behaves as before. */
#include <errno.h>

#include "hub.h"

/* This is gprof's hook. The start-up code of every library calls it if it exists, so through it we
   also learn of copies that dlopen loads later. Wrapping dlopen instead would make it ignore its
   caller's RUNPATH. */
PYITTBIND_EXPORT void __gmon_start__(void) {
  const int saved = errno;
  pyittbind_omnitrace_adopt();
  errno = saved;
}

/* For a program built with -pg, whose own __gmon_start__ hides ours. */
__attribute__((constructor)) static void start(void) { pyittbind_omnitrace_adopt(); }
