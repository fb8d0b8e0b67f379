/* An annotated C library and program, built against the shipped headers for GENERATION 'A' to 'E'.

   A script is words with spaces between: +name and -name push and pop, @name and #name do so with
   annotations, !name and *name are progress without and with; S s T t start and stop, globally and
   on the thread; &a,b runs the words a and b on a new thread; C sets a callback that chains. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#if GENERATION == 'E'
#include <rocprofiler-systems/user.h>
#define API(name) rocprofsys_##name
#define TYPE(name) ROCPROFSYS_##name
#else
#define API(name) omnitrace_##name
#define TYPE(name) OMNITRACE_##name
#if GENERATION == 'A'
#include <omnitrace/user0.h>
#else
#include <omnitrace/user.h>
#endif
#endif

#if GENERATION == 'A'
#define CALL(name, ...) (API(user_##name)(__VA_ARGS__), 0)
#else
#define CALL(name, ...) API(user_##name)(__VA_ARGS__)
#endif

static char results[256];
static size_t result_count;
int worker_tid;

#if GENERATION >= 'C'
static int annotated(int (*function)(const char*, API(annotation_t) *, size_t), const char* name) {
  char text[] = "text";
  API(annotation_t)
  items[] = {{"string", TYPE(STRING), text},
             {"size", TYPE(SIZE_T), &(size_t){1}},
             {"i64", TYPE(I64), &(int64_t){INT64_MIN}},
             {"u64", TYPE(U64), &(uint64_t){UINT64_MAX}},
             {"f64", TYPE(FP64), &(double){0.1}},
             {"pointer", TYPE(PTR), (void*)4096},
             {"i32", TYPE(I32), &(int32_t){-32}},
             {"u32", TYPE(U32), &(uint32_t){UINT32_MAX}},
             {"f32", TYPE(FP32), &(float){0.5f}},
             {"i16", TYPE(I16), &(int16_t){-16}},
             {"u16", TYPE(U16), &(uint16_t){UINT16_MAX}},
             {NULL, TYPE(STRING), text},
             {"no value", TYPE(I64), NULL},
             {"no type", TYPE(VALUE_NONE), text},
             {"unknown type", 99, text}};
  int result = function(name, items, sizeof items / sizeof *items);
  explicit_bzero(text, sizeof text);
  return result;
}
#endif

#if GENERATION >= 'D'
static API(user_callbacks_t) earlier;
static int wrap_push(const char* name) {
  dprintf(1, "C saw %s\n", name);
  return earlier.push_region ? earlier.push_region(name) : 0;
}

int chain_in_c(void) {
  const API(user_callbacks_t) wrapped = {.push_region = wrap_push};
  return CALL(configure, TYPE(USER_UNION_CONFIG), wrapped, &earlier);
}
#endif

static int perform(char action, const char* name) {
  if (action == '+') return CALL(push_region, name);
  if (action == '-') return CALL(pop_region, name);
  if (action == 'S') return CALL(start_trace);
  if (action == 's') return CALL(stop_trace);
  if (action == 'T') return CALL(start_thread_trace);
  if (action == 't') return CALL(stop_thread_trace);
  if (action == '0') return CALL(push_region, NULL) | CALL(pop_region, NULL);
#if GENERATION >= 'C'
  if (action == '@') return annotated(API(user_push_annotated_region), name);
  if (action == '#') return annotated(API(user_pop_annotated_region), name);
#endif
#if GENERATION >= 'D'
  if (action == 'C') return chain_in_c();
  if (action == '!') return CALL(progress, name);
  if (action == '*') return annotated(API(user_annotated_progress), name);
#endif
  abort();
}

static void* work(void* script);

static void run_words(const char* script, const char* separator) {
  char *copy = strdup(script), *rest = copy;
  for (char* word; (word = strsep(&rest, separator));) {
    if (*word == '&') {
      pthread_t thread;
      pthread_create(&thread, NULL, work, word + 1);
      pthread_join(thread, NULL);
      continue;
    }
    errno = EDOM;
    int result = perform(*word, word + 1);
    if (result_count + 1 < sizeof results)
      results[result_count++] = errno == EDOM ? '0' + result : '?';
    /* Whoever kept the pointer and not a copy now sees this. */
    memset(word, 'x', strlen(word));
  }
  free(copy);
}

static void* work(void* script) {
  worker_tid = syscall(SYS_gettid);
  run_words(script, ",");
  return NULL;
}

/* Returns a digit for each call's result, or ? where it changed errno. */
const char* play(const char* script) {
  memset(results, 0, sizeof results);
  result_count = 0;
  run_words(script, " ");
  return results;
}

/* Waits for a byte first. */
const char* play_after_reading(int descriptor, const char* script) {
  char byte;
  return read(descriptor, &byte, 1) == 1 ? play(script) : NULL;
}

static pthread_t spinners[8];
static int spinner_count;
static atomic_int stopping;

static void* spin(void* unused) {
  while (!stopping) {
    (void)CALL(push_region, "spin");
    (void)CALL(pop_region, "spin");
    usleep(20);
  }
  return unused;
}

void start_spinning(int count) {
  while (spinner_count < count) pthread_create(&spinners[spinner_count++], NULL, spin, NULL);
}

void stop_spinning(void) {
  stopping = 1;
  while (spinner_count) pthread_join(spinners[--spinner_count], NULL);
}

static void last_calls(void) {
  usleep(10000);
  (void)CALL(push_region, "at exit");
  stop_spinning();
  puts("exit handler ran");
}

void call_at_exit(void) { atexit(last_calls); }

/* Returns how many calls were made before one failed. */
int push_until_failure(void) {
  int count = 0;
  while (CALL(push_region, "busy") == 0) count++;
  return count;
}

/* Forks without telling Python. Returns the child's status. */
int play_in_child(const char* script) {
  pid_t child = fork();
  if (child == 0) _exit(*play(script) - '0');
  int status;
  waitpid(child, &status, 0);
  return status;
}

#if GENERATION == 'D'
/* Like an extension's function that fails inside a region. */
void fail_in_region(void (*set_error)(void* type, const char*), void* type) {
  set_error(type, "the extension's own");
  omnitrace_user_pop_region("failing");
}
#endif

int main(int count, char** arguments) {
  for (int index = 1; index < count; index++) puts(play(arguments[index]));
  return 0;
}
