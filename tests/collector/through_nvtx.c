/* Replaces some of the driver's ITT calls with NVTX's, made through NVIDIA's own headers. So the
   scripts of the fault tests can run through NVTX. */
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtSemanticsCounters.h>

#include "itt_abi.h"

/* The scripts end a range on the thread that started it, and have few open at once. */
static _Thread_local nvtxRangeId_t started[16];

static nvtxDomainHandle_t in(const IttDomain* domain) { return nvtxDomainCreateA(domain->name); }

static nvtxEventAttributes_t named(const IttString* name) {
  return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                 .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                 .message.ascii = name->text};
}

static void push(const IttDomain* domain, IttId id, IttId parent, IttString* name) {
  const nvtxEventAttributes_t attributes = named(name);
  nvtxDomainRangePushEx(in(domain), &attributes);
}

static void pop(const IttDomain* domain) { nvtxDomainRangePop(in(domain)); }

static void start(const IttDomain* domain, IttId id, IttId parent, IttString* name) {
  nvtxEventAttributes_t attributes = named(name);
  attributes.category = 1;
  nvtxDomainNameCategoryA(in(domain), 1, "started");
  started[id.d2 % 16] = nvtxDomainRangeStartEx(in(domain), &attributes);
}

static void end(const IttDomain* domain, IttId id) {
  nvtxDomainRangeEnd(in(domain), started[id.d2 % 16]);
}

static void add(const IttDomain* domain, IttString* name, uint64_t change) {
  const nvtxSemanticsCounter_t changes = {{sizeof changes, NVTX_SEMANTIC_ID_COUNTERS_V1, 2},
                                          NVTX_COUNTER_FLAG_VALUETYPE_DELTA};
  const nvtxCounterAttr_t counter = {sizeof counter, NVTX_PAYLOAD_ENTRY_TYPE_INT64, name->text,
                                     .semantics = &changes.header,
                                     .counterId = NVTX_COUNTER_ID_STATIC_START};
  nvtxCounterSampleInt64(in(domain), nvtxCounterRegister(in(domain), &counter), change);
}

void redirect(IttTable* table) {
  /* A child that is forked during a handshake would wait for it for good, in NVIDIA's loader. */
  nvtxCounterSampleInt64(NULL, 0, 0);
  table->task_begin = push;
  table->task_end = pop;
  table->task_begin_overlapped = start;
  table->task_end_overlapped = end;
  table->counter_inc_delta_v3 = add;
}
