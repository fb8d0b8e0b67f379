/* Annotates in a fork handler that was registered before the collector's, as OpenMP's is. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

static void* collector;

static void task(const char* name) {
  void* (*domain)(const char*) = dlsym(collector, "itt_create_domain");
  void* (*string)(const char*) = dlsym(collector, "itt_create_string");
  void (*begin)(void*, uint64_t, uint64_t, void*, uint64_t) = dlsym(collector, "itt_task_begin");
  void (*end)(void*, uint64_t) = dlsym(collector, "itt_task_end");
  begin(domain("d"), 0, 0, string(name), 0);
  end(domain("d"), 0);
}

static void in_child(void) {
  alarm(20);
  task("child");
}

int main(int count, char** arguments) {
  pthread_atfork(NULL, NULL, in_child);
  collector = dlopen(arguments[count - 1], RTLD_NOW);
  task("parent");
  if (fork() == 0) _exit(0);
  int status;
  wait(&status);
  task("parent");
  return status != 0;
}
