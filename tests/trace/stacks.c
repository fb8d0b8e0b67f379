// Records one task and one counter sample from a function of known name.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

#define CALL(result, name, ...) ((result (*)(__VA_ARGS__))dlsym(collector, name))

static void traced(void* collector) {
  void* domain = CALL(void*, "itt_create_domain", const char*)("app");
  void* name = CALL(void*, "itt_create_string", const char*)("work");
  void* counter = CALL(void*, "itt_counter_create", void*, void*)(domain, name);
  CALL(void, "itt_task_begin", void*, uint64_t, uint64_t, void*, uint64_t)(domain, 0, 0, name, 0);
  CALL(void, "itt_set_counter", void*, double, uint64_t)(counter, 1.5, 0);
  CALL(void, "itt_task_end", void*, uint64_t)(domain, 0);
}

int main(void) {
  traced(dlopen(getenv("INTEL_LIBITTNOTIFY64"), RTLD_NOW));
  return 0;
}
