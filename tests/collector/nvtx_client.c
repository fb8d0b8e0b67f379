/* A client of NVTX, which is built with NVIDIA's old and new headers. Its argument names a scene.
 */
#include <assert.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtSync.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

nvtxEventAttributes_t named(const char* text) {
  return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                 .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                 .message.ascii = text};
}

static void range(nvtxDomainHandle_t domain, nvtxEventAttributes_t attributes) {
  nvtxDomainRangePushEx(domain, &attributes);
  nvtxDomainRangePop(domain);
}

static pthread_barrier_t meeting;
static pid_t worker_tid;

static void* work(void* started) {
  worker_tid = gettid();
  pthread_barrier_wait(&meeting);
  pthread_barrier_wait(&meeting);
  nvtxRangePushA("on the worker");
  nvtxRangePop();
  nvtxRangeEnd(*(nvtxRangeId_t*)started);
  return NULL;
}

static void threads(nvtxDomainHandle_t domain) {
  nvtxNameOsThreadW(gettid(), L"mäin");
  const nvtxEventAttributes_t attributes = named("handed over");
  nvtxRangeId_t started = nvtxDomainRangeStartEx(domain, &attributes);
  pthread_t worker;
  pthread_barrier_init(&meeting, NULL, 2);
  pthread_create(&worker, NULL, work, &started);
  pthread_barrier_wait(&meeting);
  nvtxNameOsThreadA(worker_tid, "worker");
  pthread_barrier_wait(&meeting);
  pthread_join(worker, NULL);

  const nvtxSyncUserAttributes_t mutex = {
      NVTX_VERSION, NVTX_SYNCUSER_ATTRIB_STRUCT_SIZE, NVTX_MESSAGE_TYPE_ASCII, {"mutex"}};
  nvtxSyncUser_t object = nvtxDomainSyncUserCreate(domain, &mutex);
  nvtxDomainSyncUserAcquireStart(object);
  nvtxDomainSyncUserAcquireFailed(object);
  nvtxDomainSyncUserAcquireStart(object);
  nvtxDomainSyncUserAcquireSuccess(object);
  nvtxDomainSyncUserReleasing(object);
  nvtxDomainSyncUserDestroy(object);
}

static void core(void) {
  nvtxRangePop();
  nvtxRangeEnd(0);
  assert(nvtxRangePushA("outer") == NVTX_NO_PUSH_POP_TRACKING);
  nvtxRangePushW(L"größe 🚀");
  usleep(20000);
  nvtxRangePop();
  nvtxMarkA("mark");
  nvtxMarkW(L"wide mark");
  nvtxRangePop();

  nvtxRangeId_t first = nvtxRangeStartA("first"), second = nvtxRangeStartW(L"second");
  nvtxRangeEnd(first);
  nvtxRangeEnd(second);

  nvtxDomainHandle_t a = nvtxDomainCreateA("A"), b = nvtxDomainCreateW(L"B");
  nvtxEventAttributes_t event = named("crossing a");
  nvtxDomainRangePushEx(a, &event);
  event = named("crossing b");
  nvtxDomainRangePushEx(b, &event);
  nvtxDomainRangePop(a);
  nvtxDomainRangePop(b);

  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(a, "registered");
  assert(event.message.registered == nvtxDomainRegisterStringW(a, L"registered"));
  range(a, event);
  range(a, event);
  event.message.registered = nvtxDomainRegisterStringA(a, "aten::mul, op_id = 7");
  range(a, event);
  nvtxRangePushA("aten::add, seq = 0, op_id = 1, sizes = [[2, 3], []], input_op_ids = [(0,0)]");
  nvtxRangePop();
  /* One buffer holds one name after another. */
  for (char text[] = "buffer 0"; text[7] < '3'; text[7]++)
    for (int turn = 0; turn < 3; turn++) range(a, named(text));

  nvtxDomainNameCategoryA(a, 1, "io");
  nvtxNameCategoryW(1, L"default io");
  event = named("signed"), event.category = 1;
  event.payloadType = NVTX_PAYLOAD_TYPE_INT32, event.payload.iValue = -5;
  range(a, event);
  event.message.ascii = "real";
  event.payloadType = NVTX_PAYLOAD_TYPE_FLOAT, event.payload.fValue = 0.5;
  range(NULL, event);
  event.message.ascii = "large";
  event.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64, event.payload.ullValue = UINT64_MAX;
  range(b, event);
  event.message.ascii = "described mark";
  nvtxDomainMarkEx(a, &event);

  threads(a);
  nvtxDomainDestroy(a);
  nvtxDomainDestroy(NULL);
  range(a, named("after destroy"));
}

static void malformed(void) {
  nvtxRangePushA("outer");
  for (int turn = 0; turn < 2; turn++) {
    nvtxRangePushEx(NULL);
    nvtxRangePop();
    /* AddressSanitizer would report a read beyond its stated size. */
    uint16_t* cut_short = memcpy(malloc(4), (uint16_t[]){NVTX_VERSION, 4}, 4);
    nvtxRangePushEx((nvtxEventAttributes_t*)cut_short);
    nvtxRangePop();
    free(cut_short);
    nvtxEventAttributes_t event = named("odd payload");
    event.payloadType = 99;
    range(NULL, event);
    event = named("x"), event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    range(NULL, event);
    range((nvtxDomainHandle_t)&event, named("odd domain"));
    nvtxRangePushA(NULL);
    nvtxRangePop();
    nvtxRangeEnd(UINT64_MAX);
    nvtxNameOsThreadA(gettid(), NULL);
    nvtxDomainSyncUserDestroy(nvtxDomainSyncUserCreate(NULL, NULL));
    nvtxDomainSyncUserAcquireStart(NULL);
  }
  nvtxRangePop();
}

static long anonymous_kib(void) {
  long size = 0;
  FILE* status = fopen("/proc/self/status", "r");
  for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "RssAnon: %ld", &size);
  fclose(status);
  return size;
}

/* Prints how much the memory grows in the last three quarters. */
static void distinct_names(void) {
  long before = 0;
  for (int turn = 0; turn < 80000; turn++) {
    char text[64];
    snprintf(text, sizeof text, "request %d", turn);
    nvtxRangeId_t request = nvtxRangeStartA(text);
    snprintf(text, sizeof text, "aten::add, seq = %d, op_id = %d", turn, turn);
    range(NULL, named(text));
    nvtxRangeEnd(request);
    if (turn == 20000) before = anonymous_kib();
  }
  printf("%ld\n", anonymous_kib() - before);
}

/* These are in nvtx_extensions.c, which only the new headers can build. */
__attribute__((weak)) void payloads(void), counters(void), malformed_extensions(void);

int main(int count, char** words) {
#define SCENE(name) \
  if (strcmp(words[1], #name) == 0) name()
  SCENE(core);
  SCENE(malformed);
  SCENE(distinct_names);
  SCENE(payloads);
  SCENE(counters);
  SCENE(malformed_extensions);
}
