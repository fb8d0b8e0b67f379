/* Reads the value of an annotation. */
#include "calls.h"

enum { TEXT = 1, SIZE, INT64, UINT64, FLOAT64, POINTER, INT32, UINT32, FLOAT32, INT16, UINT16 };

static OmniValue signed_value(int64_t number) {
  return (OmniValue){.kind = OMNI_SIGNED, .as_signed = number};
}

static OmniValue unsigned_value(uint64_t number) {
  return (OmniValue){.kind = OMNI_UNSIGNED, .as_unsigned = number};
}

static OmniValue real_value(double number) {
  return (OmniValue){.kind = OMNI_REAL, .real = number};
}

OmniValue omni_value(const OmniAnnotation* annotation) {
  const void* value = annotation->value;
  switch (annotation->name && value ? annotation->type : 0) {
    case TEXT:
      return (OmniValue){.kind = OMNI_TEXT, .text = value};
    case SIZE:
      return unsigned_value(*(const size_t*)value);
    case INT64:
      return signed_value(*(const int64_t*)value);
    case UINT64:
      return unsigned_value(*(const uint64_t*)value);
    case FLOAT64:
      return real_value(*(const double*)value);
    case POINTER:
      return unsigned_value((uintptr_t)value);
    case INT32:
      return signed_value(*(const int32_t*)value);
    case UINT32:
      return unsigned_value(*(const uint32_t*)value);
    case FLOAT32:
      return real_value(*(const float*)value);
    case INT16:
      return signed_value(*(const int16_t*)value);
    case UINT16:
      return unsigned_value(*(const uint16_t*)value);
    default:
      return (OmniValue){.kind = OMNI_SKIPPED};
  }
}
