/* Tells the program's own Python files from those of libraries, for function tracing and for the
   sampler. */
#ifndef PYITTBIND_OWN_CODE_H
#define PYITTBIND_OWN_CODE_H

#include <string.h>

/* pyittbind/_auto/_places.py makes these. The two folders end in a slash. */
typedef struct CodePlaces {
  const char *standard_library, *package;
  int runs_a_string; /* The program was given with -c. */
} CodePlaces;

static inline int starts_with(const char* text, const char* start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static inline int is_library_file(const char* file, const CodePlaces* places) {
  /* Code with no file was typed at a prompt, is frozen into Python, or was made up by a library.
     cloudpickle names the code that it sends to joblib's or Dask's workers <dynamic-code>. */
  if (file[0] == '<')
    return !(starts_with(file, "<stdin") || starts_with(file, "<python-input") ||
             starts_with(file, "<ipython-input") || starts_with(file, "<dynamic-code") ||
             (places->runs_a_string && strcmp(file, "<string>") == 0));
  return strstr(file, "/site-packages/") || strstr(file, "/dist-packages/") ||
         starts_with(file, places->standard_library) || starts_with(file, places->package);
}

#endif
