/* Records from several threads, through the collector's flat calls and omnitrace's user library.
   It opens the collector as ITT's static part does, since not every library that can be linked can
   also be opened. */
#include <dlfcn.h>
#include <pthread.h>
#include <pyittbind_itt.h>
#include <rocprofiler-systems/user.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { THREADS = 3, ROUNDS = 5000 };

static void* collector;
#define CALL(name, ...) ((__typeof__(&name))dlsym(collector, #name))(__VA_ARGS__)

static void* work(void* domain) {
  void *outer = CALL(itt_create_string, "outer"), *inner = CALL(itt_create_string, "inner");
  for (int round = 0; round < ROUNDS; round++) {
    CALL(itt_task_begin, domain, 0, 0, outer, 0);
    CALL(itt_task_begin, domain, 0, 0, inner, 0);
    CALL(itt_task_end, domain, 0);
    CALL(itt_task_end, domain, 0);
  }
  return NULL;
}

int main(void) {
  if (!(collector = dlopen(getenv("INTEL_LIBITTNOTIFY64"), RTLD_NOW))) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  void* domain = CALL(itt_create_domain, "portable");
  pthread_t threads[THREADS];
  for (int index = 0; index < THREADS; index++) pthread_create(&threads[index], NULL, work, domain);
  for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);

  /* Whether `char` has a sign differs between machines, which shows in bytes above 127. */
  CALL(itt_task_begin, domain, 7, 0, CALL(itt_create_string, "größe"), 0);
  CALL(itt_metadata_add, domain, 7, CALL(itt_create_string, "number"), -2.5);
  CALL(itt_metadata_add_str, domain, 7, CALL(itt_create_string, "text"), "naïve");
  nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
  CALL(itt_task_end, domain, 0);

  CALL(itt_set_counter, CALL(itt_counter_create, domain, CALL(itt_create_string, "loss")), 0.25, 0);
  rocprofsys_user_push_region("region");
  return rocprofsys_user_pop_region("region");
}
