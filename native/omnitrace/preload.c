/* In LD_PRELOAD, bridges AMD's own copies of the user library to ITT. It replaces none of their
   functions, so a program that sets callbacks, or runs under AMD's runtime, behaves as before. */
#include <errno.h>

#include "hub.h"

/* The start-up code of every library calls this hook of gprof's if it exists, so it also tells of
   copies that arrive through dlopen. Wrapping dlopen instead would lose its caller's RUNPATH. */
PYITTBIND_EXPORT void __gmon_start__(void) {
  const int saved = errno;
  pyittbind_omnitrace_adopt();
  errno = saved;
}

/* A program built with -pg has that hook itself. */
__attribute__((constructor)) static void start(void) { pyittbind_omnitrace_adopt(); }
