/* The scenes of nvtx_client.c that use the extensions for payloads and counters. */
#include <assert.h>
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtSemanticsCounters.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
#define FLAG(name) NVTX_PAYLOAD_ENTRY_FLAG_##name
#define HAS(name) NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_##name
#define ENTRIES(...) (Entry[]){__VA_ARGS__}, sizeof((Entry[]){__VA_ARGS__}) / sizeof(Entry)
#define FIXED(...) schema(NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, 0, ENTRIES(__VA_ARGS__))
#define VARIABLE(...) schema(NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC, 0, ENTRIES(__VA_ARGS__))

typedef nvtxPayloadSchemaEntry_t Entry;

nvtxEventAttributes_t named(const char* text);
static nvtxDomainHandle_t domain;

static uint64_t schema(uint64_t type, size_t packing, const Entry* entries, size_t count) {
  const uint64_t mask = HAS(TYPE) | HAS(ENTRIES) | HAS(NUM_ENTRIES) | HAS(ALIGNMENT);
  /* The fields that the mask leaves out hold rubbish. */
  const nvtxPayloadSchemaAttr_t all = {mask, (char*)1, type, 1, entries, count, 1, packing, 1};
  return nvtxPayloadSchemaRegister(domain, &all);
}

static void range_with(const char* name, const nvtxPayloadData_t* records, int count) {
  nvtxEventAttributes_t event = named(name);
  event.payloadType = NVTX_PAYLOAD_TYPE_EXT, event.reserved0 = count;
  event.payload.ullValue = (uintptr_t)records;
  nvtxDomainRangePushEx(domain, &event);
  nvtxDomainRangePop(domain);
}

/* The data is copied, so that AddressSanitizer reports any read beyond its size. */
static void range(const char* name, uint64_t type, const void* data, size_t size) {
  void* copy = memcpy(malloc(size), data, size);
  range_with(name, &(nvtxPayloadData_t){type, size, copy}, 1);
  free(copy);
}

static uint64_t enumeration(size_t size) {
  const nvtxPayloadEnum_t names[] = {{"Sum", 0}, {"read", 1, 1}, {"write", 2, 1}};
  const uint64_t mask = NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES |
                        NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES |
                        NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE;
  return nvtxPayloadEnumRegister(domain, &(nvtxPayloadEnumAttr_t){mask, NULL, names, 3, size});
}

static void layouts(void) {
  const uint64_t point = FIXED({0, TYPE(INT16), "x"}, {0, TYPE(DOUBLE), "y"});
  const struct {
    int8_t small;
    struct {
      int16_t x;
      double y;
    } points[2];
    uint32_t modes[3];
    char label[5];
    const char* pointed;
    uint16_t half, brain, wide[3];
    int hidden;
    nvtxStringHandle_t registered;
  } fixed = {-3,        {{1, 1.5}, {-2, 2.5}},
             {0, 3, 8}, "abcde",
             "far",     0xC100,
             0x3FC0,    {0xD83D, 0xDE80, 'a'},
             9,         nvtxDomainRegisterStringA(domain, "kept")};
  range("fixed",
        FIXED({0, TYPE(INT8), "small"}, {FLAG(ARRAY_FIXED_SIZE), point, "points", NULL, 2},
              {FLAG(ARRAY_FIXED_SIZE), enumeration(4), "modes", NULL, 3},
              {0, TYPE(CSTRING), "label", NULL, 5}, {0, TYPE(CSTRING), "pointed"},
              {0, TYPE(FLOAT16), "half"}, {0, TYPE(BF16), "brain"},
              {0, TYPE(CSTRING_UTF16), "wide", NULL, 3}, {FLAG(HIDE), TYPE(INT), "hidden"},
              {0, TYPE(NVTX_REGISTERED_STRING_HANDLE), "registered"}),
        &fixed, sizeof fixed);

  const struct {
    uint8_t count;
    int32_t sizes[2];
    char text[3];
    uint8_t bytes[2];
  } variable = {2, {7, -8}, "hi", {0, 255}};
  range("variable",
        VARIABLE({0, TYPE(UINT8), "count"}, {FLAG(ARRAY_LENGTH_INDEX), TYPE(INT32), "sizes"},
                 {FLAG(ARRAY_ZERO_TERMINATED), TYPE(CSTRING), "text"},
                 {FLAG(ARRAY_LENGTH_INDEX), TYPE(BYTE), "bytes"}),
        &variable, sizeof variable);

  const uint64_t packed = schema(NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, 1,
                                 ENTRIES({0, TYPE(UINT8), "a"}, {0, TYPE(UINT32), "b"}));
  range("packed", packed, "\1\2\0\0\0", 5);
  const uint64_t either = schema(NVTX_PAYLOAD_SCHEMA_TYPE_UNION, 0,
                                 ENTRIES({0, TYPE(UINT8), "a"}, {0, TYPE(UINT16), "b"}));
  range("union", FIXED({0, either, "either"}, {0, TYPE(UINT8), "after"}), "\1\0\3\0", 4);

  const uint16_t shared[] = {4, 5}, length = 2;
  const void* pointers[] = {shared, (void*)16};
  const uint64_t pointing =
      FIXED({FLAG(POINTER) | FLAG(ARRAY_LENGTH_PAYLOAD_INDEX), TYPE(UINT16), "near", NULL, 2},
            {FLAG(POINTER), TYPE(INT), "elsewhere"});
  const nvtxPayloadData_t records[] = {{pointing, sizeof pointers, pointers},
                                       {NVTX_TYPE_PAYLOAD_SCHEMA_REFERENCED, sizeof shared, shared},
                                       {TYPE(UINT16), sizeof length, &length},
                                       {TYPE(CSTRING), SIZE_MAX, "plain"}};
  range_with("several", records, 4);
}

void payloads(void) {
  domain = nvtxDomainCreateA("P");
  assert(nvtxDomainIsEnabled(domain));
  layouts();

  /* As NCCL does, this chooses its schema's id, and ends a plain push with a payload. */
  const Entry entry = {0, TYPE(SIZE), "bytes"};
  const nvtxPayloadSchemaAttr_t chosen = {
      HAS(TYPE) | HAS(ENTRIES) | HAS(NUM_ENTRIES) | HAS(SCHEMA_ID), .type = 1, .entries = &entry,
      .numEntries = 1, .schemaId = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START};
  assert(nvtxPayloadSchemaRegister(domain, &chosen) == chosen.schemaId);
  const nvtxPayloadData_t late = {chosen.schemaId, sizeof(size_t), &(size_t){64}};
  const nvtxEventAttributes_t event = named("late");
  nvtxDomainRangePushEx(domain, &event);
  nvtxRangePushA("bystander");
  nvtxRangePopPayload(domain, &late, 1);
  nvtxRangePopPayload(domain, &late, 1);
  nvtxRangePop();

  /* NCCL also uses an enum before it registers it. */
  const nvtxPayloadEnum_t sum = {"Sum", 2};
  const nvtxPayloadEnumAttr_t operations = {0x3C, NULL, &sum, 1, sizeof(int), chosen.schemaId + 1};
  const uint64_t early = FIXED({0, operations.schemaId, "operation"});
  range("before its enum", early, &(int){2}, sizeof(int));
  nvtxPayloadEnumRegister(domain, &operations);
  range("after its enum", early, &(int){2}, sizeof(int));

  const uint64_t naming = FIXED({FLAG(EVENT_MESSAGE), TYPE(CSTRING), "name", NULL, 8});
  nvtxRangePushPayload(domain, &(nvtxPayloadData_t){naming, 8, "pushed\0"}, 1);
  nvtxDomainRangePop(domain);
  nvtxMarkPayload(domain, &(nvtxPayloadData_t){naming, 8, "marked\0"}, 1);
  nvtxRangeId_t id = nvtxRangeStartPayload(domain, &(nvtxPayloadData_t){naming, 8, "started"}, 1);
  nvtxRangeEndPayload(domain, id, &late, 1);
}

static uint64_t counter(const char* name, uint64_t type, const nvtxSemanticsHeader_t* semantics) {
  const nvtxCounterAttr_t attributes = {sizeof attributes, type, name, .semantics = semantics};
  return nvtxCounterRegister(domain, &attributes);
}

/* Prints the time of the first sample in a batch. */
void counters(void) {
  domain = nvtxDomainCreateA("C");
  const uint64_t whole = counter("whole", TYPE(INT64), NULL);
  nvtxCounterSampleInt64(domain, whole, -4);
  nvtxCounterSampleNoValue(domain, whole, NVTX_COUNTER_SAMPLE_UNAVAILABLE);
  nvtxCounterSampleNoValue(domain, whole, NVTX_COUNTER_SAMPLE_ZERO);
  const nvtxSemanticsCounter_t changes = {{sizeof changes, NVTX_SEMANTIC_ID_COUNTERS_V1, 2},
                                          NVTX_COUNTER_FLAG_VALUETYPE_DELTA};
  const uint64_t total = counter("total", TYPE(FLOAT64), &changes.header);
  nvtxCounterSampleFloat64(domain, total, 0.5);
  nvtxCounterSampleFloat64(domain, total, 0.25);
  const struct {
    uint32_t used;
    float load;
  } both = {3, 1.5};
  const uint64_t group = FIXED({0, TYPE(UINT32), "used"}, {0, TYPE(FLOAT), "load"});
  nvtxCounterSample(domain, counter("group", group, NULL), &both, sizeof both);

  const int32_t values[] = {1, 2, 3};
  const int64_t times[] = {nvtxTimestampGet(), 1000};
  const nvtxCounterBatch_t batch = {counter("batch", TYPE(INT32), NULL),
                                    values,
                                    sizeof values,
                                    NVTX_COUNTER_BATCH_FLAG_BEGINTIME_INTERVAL_PAIR,
                                    times,
                                    sizeof times};
  nvtxCounterBatchSubmit(domain, &batch);
  printf("%ld\n", times[0]);
}

void malformed_extensions(void) {
  domain = nvtxDomainCreateA("M");
  for (int turn = 0; turn < 2; turn++) {
    assert(!nvtxPayloadSchemaRegister(domain, NULL));
    range("unknown type", FIXED({0, 999, "x"}), "1234", 4);
    assert(!VARIABLE({FLAG(ARRAY_LENGTH_INDEX), TYPE(INT), "own length"}));
    assert(!FIXED({FLAG(ARRAY_FIXED_SIZE), TYPE(INT), "huge", NULL, SIZE_MAX}));
    assert(!enumeration(3));
    uint64_t nested = TYPE(UINT8);
    for (int depth = 0; depth < 9; depth++) nested = FIXED({0, nested, "inner"});
    assert(!nested);

    range("short", FIXED({0, TYPE(INT64), "a"}), "1234", 4);
    range("too long", VARIABLE({0, TYPE(UINT8), "n"}, {FLAG(ARRAY_LENGTH_INDEX), TYPE(BYTE), "b"}),
          "\xff!", 2);
    range("unended", VARIABLE({FLAG(ARRAY_ZERO_TERMINATED), TYPE(CSTRING), "s"}), "ab", 2);
    range("unregistered", NVTX_PAYLOAD_SCHEMA_ID_STATIC_START, "1234", 4);
    static const char zeros[5000];
    const uint64_t cell = FIXED({FLAG(HIDE), TYPE(UINT8), "x"});
    range("many", FIXED({FLAG(ARRAY_FIXED_SIZE), cell, "cells", NULL, 5000}), zeros, 5000);
    range_with("no data", &(nvtxPayloadData_t){TYPE(INT), 4, NULL}, 1);
    range_with("no records", NULL, -1);

    assert(!nvtxCounterRegister(domain, NULL));
    nvtxCounterSampleInt64(domain, 12345, 1);
    nvtxCounterBatchSubmit(domain, NULL);
    nvtxEventSubmit(domain, NULL, 0);
  }
}
