#include "metadata.h"

#include <inttypes.h>
#include <stdio.h>

#include "itt_calls.h"

static void add_typed(const Connection* itt, int scope, const IttId* id, const char* name,
                      OmniValue value) {
  static const int NUMBER_TYPES[] = {
      [OMNI_SIGNED] = ITT_TYPE_S64, [OMNI_UNSIGNED] = ITT_TYPE_U64, [OMNI_REAL] = ITT_TYPE_DOUBLE};
  const IttTable* table = &itt->table;
  IttString* key = string_handle(itt, name);
  const int type = NUMBER_TYPES[value.kind];
  if (value.kind == OMNI_TEXT && id)
    ITT_CALL(table, metadata_str_add, itt->domain, *id, key, value.text, strlen(value.text));
  else if (value.kind == OMNI_TEXT)
    ITT_CALL(table, metadata_str_add_with_scope, itt->domain, scope, key, value.text,
             strlen(value.text));
  else if (id)
    ITT_CALL(table, metadata_add, itt->domain, *id, key, type, 1, &value.as_unsigned);
  else
    ITT_CALL(table, metadata_add_with_scope, itt->domain, scope, key, type, 1, &value.as_unsigned);
}

static int print(char* text, size_t size, const char* separator, const char* key, OmniValue value) {
  switch (value.kind) {
    case OMNI_TEXT:
      return snprintf(text, size, "%s%s=%s", separator, key, value.text);
    case OMNI_SIGNED:
      return snprintf(text, size, "%s%s=%" PRId64, separator, key, value.as_signed);
    case OMNI_UNSIGNED:
      return snprintf(text, size, "%s%s=%" PRIu64, separator, key, value.as_unsigned);
    default:
      return snprintf(text, size, "%s%s=%g", separator, key, value.real);
  }
}

void add_annotations(const Connection* itt, const OmniCall* call, int scope, const IttId* id) {
  /* VTune shows only formatted metadata, and 256 characters of that. */
  const int summarizes = !itt->active && scope == ITT_SCOPE_TASK;
  char summary[256];
  size_t length = 0;
  for (size_t index = 0; call->annotations && index < call->count; index++) {
    const char* key = call->annotations[index].name;
    const OmniValue value = omni_value(&call->annotations[index]);
    if (value.kind == OMNI_SKIPPED) continue;
    add_typed(itt, scope, id, key, value);
    if (summarizes && length < sizeof summary)
      length += print(summary + length, sizeof summary - length, length ? ", " : "", key, value);
  }
  if (length && id)
    ITT_CALL(&itt->table, formatted_metadata_add_overlapped, itt->domain, *id,
             string_handle(itt, "%s"), summary);
  else if (length)
    ITT_CALL(&itt->table, formatted_metadata_add, itt->domain, string_handle(itt, "%s"), summary);
}
