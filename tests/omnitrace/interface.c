/* Checks the user library from C and from C++. With an argument, reconfigures while threads call.
 */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#if GENERATION == 'E'
#include <rocprofiler-systems/user.h>
#define API(name) rocprofsys_user_##name
#define CONSTANT(name) ROCPROFSYS_USER_##name
#else
#define API(name) omnitrace_user_##name
#define CONSTANT(name) OMNITRACE_USER_##name
#if GENERATION == 'A'
#include <omnitrace/user0.h>
#else
#include <omnitrace/user.h>
#endif
#endif

static int calls[2], stopping;
static int count(int which) { return __atomic_add_fetch(&calls[which], 1, __ATOMIC_RELAXED); }
static int counted(int which) { return __atomic_load_n(&calls[which], __ATOMIC_RELAXED); }

#if GENERATION == 'A'

static void first(const char* name) { count(strcmp(name, "x") != 0); }
static void second(const char* name) { count(strcmp(name, "x") == 0); }
static void (*const CALLBACKS[])(const char*) = {first, second, NULL};

static void set_regions(int which) {
  API(configure)(NULL, NULL, NULL, NULL, CALLBACKS[which], CALLBACKS[which]);
}

static int order;
static void one(void) { order = order * 10 + 1; }
static void two(void) { order = order * 10 + 2; }
static void three(void) { order = order * 10 + 3; }
static void four(void) { order = order * 10 + 4; }

static void call_all(void) {
  API(start_trace)(), API(stop_trace)(), API(start_thread_trace)(), API(stop_thread_trace)();
  API(push_region)("x"), API(pop_region)("x"), API(pop_region)("x");
}

static void check(void) {
  call_all();
  API(configure)(one, two, three, four, first, second);
  call_all();
  assert(order == 1234 && counted(0) == 1 && counted(1) == 2);
  set_regions(2);
  call_all();
  assert(order == 1234 && counted(0) == 1 && counted(1) == 2);
}

#else

static int first(const char* name) { return count(0), strcmp(name, "x"); }
static int second(const char* name) { return count(1), strcmp(name, "x"); }
static int (*const CALLBACKS[])(const char*) = {first, second, NULL};

static void set_regions(int which) {
  API(callbacks_t) callbacks = CONSTANT(CALLBACKS_INIT);
  callbacks.push_region = callbacks.pop_region = CALLBACKS[which];
  assert(API(configure)(CONSTANT(REPLACE_CONFIG), callbacks, NULL) == 0);
}

static void check(void) {
  API(callbacks_t) given = CONSTANT(CALLBACKS_INIT), before;
  assert(sizeof given == 10 * sizeof(void*));
  assert(API(push_region)("x") == 1 && API(start_trace)() == 1);
  set_regions(0);
  assert(API(push_region)("x") == 0 && API(push_region)("fails") == 4 && API(progress)("x") == 1);

  given.pop_region = given.progress = second;
  assert(API(configure)(CONSTANT(UNION_CONFIG), given, &before) == 0);
  assert(before.push_region == first && before.pop_region == first && !before.progress);
  assert(API(push_region)("x") == 0 && API(pop_region)("x") == 0 && API(progress)("x") == 0);
  assert(counted(0) == 3 && counted(1) == 2);

  given.progress = first;
  assert(API(configure)(CONSTANT(INTERSECT_CONFIG), given, NULL) == 0);
  assert(API(push_region)("x") == 1 && API(pop_region)("x") == 0 && API(progress)("x") == 1);

  assert(API(configure)(CONSTANT(CONFIGURE_MODE_LAST), before, NULL) == 3);
  assert(API(push_region)("x") == 1);
  for (int error = 0; error <= CONSTANT(ERROR_INTERNAL); error++)
    assert(strcmp(API(error_string)(error), API(error_string)(error - 1)) != 0);
  assert(strcmp(API(error_string)(5), API(error_string)(-1)) == 0);
}

#endif

static void* keep_calling(void* unused) {
  for (int last = 0; !last;) {
    last = __atomic_load_n(&stopping, __ATOMIC_ACQUIRE);
    API(push_region)("x");
    API(pop_region)("x");
  }
  return unused;
}

static void* keep_configuring(void* unused) {
  for (int round = 0; round < 3000 || !counted(0) || !counted(1); round++) set_regions(round % 3);
  return unused;
}

static void race(void) {
  pthread_t threads[4];
  for (int index = 0; index < 4; index++)
    pthread_create(&threads[index], NULL, index < 2 ? keep_calling : keep_configuring, NULL);
  pthread_join(threads[2], NULL), pthread_join(threads[3], NULL);
  set_regions(2);
  __atomic_store_n(&stopping, 1, __ATOMIC_RELEASE);
  pthread_join(threads[0], NULL), pthread_join(threads[1], NULL);
}

int main(int argument_count, char** arguments) {
  (void)arguments;
  argument_count > 1 ? race() : check();
  puts("ok");
  return 0;
}
