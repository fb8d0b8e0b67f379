/* A program whose own malloc reports to ITT, even when the collector calls it. */

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "collector_api.h"

void* __libc_malloc(size_t size);
void __libc_free(void* block);

static const IttTable* volatile itt;
static void* volatile heap;

void* malloc(size_t size) {
  void* block = __libc_malloc(size);
  if (heap) itt->heap_allocate_end(heap, &block, size, 0);
  return block;
}

void free(void* block) {
  if (heap) itt->heap_free_begin(heap, block);
  __libc_free(block);
}

static void* work(void* unused) {
  IttDomain* domain = itt->domain_create("app");
  itt->task_begin(domain, (IttId){0}, (IttId){0}, itt->string_handle_create("work"));
  for (int turn = 0; turn < 1000; ++turn) {
    void* volatile block = malloc(12345);
    free(block);
  }
  itt->task_end(domain);
  return unused;
}

int main(void) {
  void* library = dlopen(getenv("INTEL_LIBITTNOTIFY64"), RTLD_NOW);
  itt = ((const IttTable* (*)(void))dlsym(library, "pyittbind_collector_table"))();
  heap = itt->heap_function_create("malloc", "libc");
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  work(NULL);
  return pthread_join(thread, NULL);
}
