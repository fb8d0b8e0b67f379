/* The loops that must run without Python. Each returns nanoseconds a turn, on its slowest thread.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "collector_api.h"

enum { MOST_THREADS = 2, TASK_NAMES = 64, NAME_SIZE = 24 };

typedef struct Work {
  long turns;
  long names;
  double ns;
} Work;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void spell(char* name, long number) {
  snprintf(name, NAME_SIZE, "aten::op_%07d", (int)number);
}

static double on_threads(void* (*loop)(void*), int threads, Work work) {
  pthread_t handles[MOST_THREADS];
  Work shares[MOST_THREADS];
  for (int i = 0; i < threads; ++i) {
    shares[i] = work;
    if (pthread_create(&handles[i], NULL, loop, &shares[i]) != 0) abort();
  }
  double slowest = 0;
  for (int i = 0; i < threads; ++i) {
    pthread_join(handles[i], NULL);
    if (shares[i].ns > slowest) slowest = shares[i].ns;
  }
  return slowest / (double)work.turns;
}

double clock_pairs(long turns) {
  struct timespec time;
  const double start = now();
  for (long turn = 0; turn < turns; ++turn) {
    clock_gettime(CLOCK_MONOTONIC, &time);
    clock_gettime(CLOCK_MONOTONIC, &time);
  }
  return (now() - start) / (double)turns;
}

/* Two tasks at a time, one inside the other, with changing names. */
static void* record_tasks(void* argument) {
  Work* work = argument;
  const IttTable* itt = pyittbind_collector_table();
  const IttDomain* domain = itt->domain_create("benchmark");
  const IttId none = {0, 0, 0};
  IttString* names[TASK_NAMES];
  for (int i = 0; i < TASK_NAMES; ++i) {
    char name[NAME_SIZE];
    spell(name, i);
    names[i] = itt->string_handle_create(name);
  }
  const double start = now();
  for (long turn = 0; turn < work->turns; turn += 2) {
    itt->task_begin(domain, none, none, names[turn % TASK_NAMES]);
    itt->task_begin(domain, none, none, names[(turn + 1) % TASK_NAMES]);
    itt->task_end(domain);
    itt->task_end(domain);
  }
  work->ns = now() - start;
  return NULL;
}

/* With 0 threads, the caller does the work itself. */
double task_pairs(long turns, int threads) {
  Work work = {.turns = turns};
  if (threads) return on_threads(record_tasks, threads, work);
  record_tasks(&work);
  return work.ns / (double)turns;
}

static void* look_up_names(void* argument) {
  Work* work = argument;
  const IttTable* itt = pyittbind_collector_table();
  char (*names)[NAME_SIZE] = malloc((size_t)work->names * NAME_SIZE);
  if (!names) abort();
  for (long i = 0; i < work->names; ++i) {
    spell(names[i], i);
    itt->string_handle_create(names[i]);
  }
  const double start = now();
  for (long turn = 0, i = 0; turn < work->turns; ++turn) {
    itt->string_handle_create(names[i]);
    if (++i == work->names) i = 0;
  }
  work->ns = now() - start;
  free(names);
  return NULL;
}

/* Makes `names` string handles unless they exist, and then looks them up in turn. */
double look_ups(long turns, int threads, long names) {
  return on_threads(look_up_names, threads, (Work){.turns = turns, .names = names});
}

double calls_with_a_name(long turns, void (*function)(const char*)) {
  const double start = now();
  for (long turn = 0; turn < turns; ++turn) function("solve");
  return (now() - start) / (double)turns;
}
