/* Opens a library that is installed beside the calling one. */
#ifndef PYITTBIND_SIBLING_H
#define PYITTBIND_SIBLING_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* This works out the path itself. A RUNPATH of $ORIGIN would name the wrong folder when the calling
   library was loaded through a symbolic link. */
static inline void* open_sibling(const char* name) {
  static const char anchor = 0;
  Dl_info self;
  char* own_path = dladdr(&anchor, &self) ? realpath(self.dli_fname, NULL) : NULL;
  if (!own_path) return NULL;
  *strrchr(own_path, '/') = '\0';
  char* path = NULL;
  void* library = NULL;
  if (asprintf(&path, "%s/%s", own_path, name) >= 0) {
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
  }
  free(own_path);
  return library;
}

#endif
