/* Stands in for ROCTx, and prints each call. */
#include <stdint.h>
#include <stdio.h>

#define SHOW(...) (printf(__VA_ARGS__), fflush(stdout))

static _Thread_local int depth;
static uint64_t ranges;

int roctxRangePushA(const char* name) { return SHOW("roctx push %s\n", name), depth++; }
int roctxRangePop(void) { return SHOW("roctx pop\n"), --depth; }
void roctxMarkA(const char* name) { SHOW("roctx mark %s\n", name); }
uint64_t roctxRangeStartA(const char* name) {
  return SHOW("roctx start %s as %lu\n", name, ++ranges), ranges;
}
void roctxRangeStop(uint64_t range) { SHOW("roctx stop %lu\n", range); }
