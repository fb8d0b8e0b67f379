/* Finds loaded libraries by the start of their file names, in whatever scope they were opened. */
#ifndef PYITTBIND_OMNITRACE_LOADED_H
#define PYITTBIND_OMNITRACE_LOADED_H

#ifdef __cplusplus
extern "C" {
#endif

/* A number that grows whenever a library is loaded. Cheap, but takes a lock. */
unsigned long long loaded_count(void);

/* Passes `found` a new handle for each library that matches the NULL-terminated `prefixes`. No lock
   is held meanwhile. */
void loaded_find(const char* const* prefixes, void (*found)(void* handle, void* context),
                 void* context);

#ifdef __cplusplus
}
#endif
#endif
