/* The loaded copies of the user library, and which of them gets a call. */
#include <dlfcn.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "bridge.h"
#include "generations.h"
#include "hub.h"
#include "loaded.h"
#include "sender.h"
#include "warning.h"

static const char* const USER_LIBRARIES[] = {"libomnitrace-user", "librocprof-sys-user", NULL};

/* Filled from the front and never emptied, so that it can be read and written without a lock. */
static _Atomic(Copy*) copies[OMNI_MAX_COPIES];
static atomic_ullong loads_searched;

static int count_copies(void) {
  int count = 0;
  while (count < OMNI_MAX_COPIES && copies[count]) count++;
  return count;
}

static int insert(Copy* copy) {
  for (int index = 0; index < OMNI_MAX_COPIES; index++) {
    Copy* occupant = NULL;
    if (atomic_compare_exchange_strong(&copies[index], &occupant, copy)) return 1;
    if (occupant->identity == copy->identity) return 0;
  }
  WARN_ONCE("only the first %d omnitrace user libraries are served", OMNI_MAX_COPIES);
  return 0;
}

static void add_copy(void* handle, void* context) {
  (void)context;
  Copy* copy = malloc(sizeof *copy);
  if (copy && copy_recognise(handle, copy) && insert(copy)) return;
  free(copy);
  dlclose(handle);
}

void* pyittbind_omnitrace_first_state(void* state) {
  static _Atomic(void*) first;
  void* earlier = NULL;
  return atomic_compare_exchange_strong(&first, &earlier, state) ? state : earlier;
}

int pyittbind_omnitrace_copies(void) {
  const unsigned long long loads = loaded_count();
  if (loads != loads_searched) {
    loaded_find(USER_LIBRARIES, add_copy, NULL);
    loads_searched = loads;
  }
  return count_copies();
}

int pyittbind_omnitrace_is_ours(int copy) { return copies[copy]->is_configured != NULL; }

void pyittbind_omnitrace_read(int copy, OmniTable* callbacks) {
  copy_read(copies[copy], callbacks);
}

static int is_bridge(const OmniTable* callbacks) {
  return callbacks->entries[OMNI_PUSH_REGION] ==
         pyittbind_omnitrace_bridge_callbacks()->entries[OMNI_PUSH_REGION];
}

void pyittbind_omnitrace_write(int copy, const OmniTable* callbacks) {
  if (is_bridge(callbacks)) copies[copy]->was_bridged = 1;
  copy_write(copies[copy], callbacks);
}

static int wants_bridge(const Copy* copy) {
  /* One of ours may belong to another installation, whose own bridge knows of no channel. */
  if (copy->is_configured) return sender_is_served() && !copy->is_configured();
  OmniTable callbacks;
  copy_read(copy, &callbacks);
  return omni_is_empty(&callbacks);
}

void pyittbind_omnitrace_adopt(void) {
  static atomic_bool considered[OMNI_MAX_COPIES];
  const int count = pyittbind_omnitrace_copies();
  for (int index = 0; index < count; index++) {
    if (!atomic_exchange(&considered[index], 1) && wants_bridge(copies[index]))
      pyittbind_omnitrace_write(index, pyittbind_omnitrace_bridge_callbacks());
  }
}

static int leads_back_to_itt(const Copy* copy) {
  if (!bridge_suspended || !copy->was_bridged) return 0;
  OmniTable callbacks;
  copy_read(copy, &callbacks);
  return is_bridge(&callbacks);
}

/* omnitrace before 1.9 keeps a name's pointer, so it is given a copy that is never freed. */
static const char* lasting(const char* name) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static void* names;
  int (*compare)(const void*, const void*) = (int (*)(const void*, const void*))strcmp;
  /* Waiting could hang a forked child, and an extra copy does no harm. */
  if (pthread_mutex_trylock(&lock)) return strdup(name);
  char** found = tfind(name, &names, compare);
  const char* copy = found ? *found : strdup(name);
  if (!found && copy) tsearch(copy, &names, compare);
  pthread_mutex_unlock(&lock);
  return copy;
}

/* What an offer gives if none of our copies has callbacks, and none of AMD's takes the call. */
enum { UNCLAIMED = -1 };

static int offer_to(const Copy* copy, OmniCall call) {
  if ((copy->is_configured && !copy->is_configured()) || leads_back_to_itt(copy)) return UNCLAIMED;
  /* The names that the collector forwards are never freed anyway. */
  if (copy->keeps_names && call.name && !bridge_suspended) call.name = lasting(call.name);
  const int result = copy_call(copy, call);
  return result == OMNI_NO_BINDING && !copy->is_configured ? UNCLAIMED : result;
}

static int is_taken(int result) { return result != UNCLAIMED && result != OMNI_NO_BINDING; }

/* Each copy is asked only once whether it has callbacks, since another thread may change that. */
static int offer(const OmniCall* call, int first, int end, int result) {
  for (int ours = 0; ours <= 1; ours++)
    for (int index = first; index < end && !is_taken(result); index++) {
      if (pyittbind_omnitrace_is_ours(index) != ours) continue;
      const int answer = offer_to(copies[index], *call);
      if (answer != UNCLAIMED) result = answer;
    }
  return result;
}

/* Looking for newly loaded copies takes a lock, so that is done only if no known copy takes the
   call. */
static int offer_to_all(const OmniCall* call) {
  const int known = count_copies();
  const int result = offer(call, 0, known, UNCLAIMED);
  return is_taken(result) ? result : offer(call, known, pyittbind_omnitrace_copies(), result);
}

int pyittbind_omnitrace_emit(OmniOperation operation, const char* name, OmniAnnotation* annotations,
                             size_t count, uint64_t* overlapped) {
  const OmniCall call = {operation, name, annotations, count};
  const Overlapped outer = bridge_overlapped;
  bridge_overlapped = (Overlapped){name, overlapped};
  bridge_is_a_callback++;
  int result = offer_to_all(&call);
  bridge_is_a_callback--;
  if (result == UNCLAIMED)
    result = pyittbind_omnitrace_bridge(&call);
  else if (operation == OMNI_POP_REGION && overlapped && *overlapped)
    pyittbind_omnitrace_bridge(&call); /* Callbacks were set while its task was open. */
  bridge_overlapped = outer;
  return result;
}

int pyittbind_omnitrace_emit_plain(OmniOperation operation, const char* name) {
  return pyittbind_omnitrace_emit(operation, name, NULL, 0, NULL);
}

int pyittbind_omnitrace_forward(OmniOperation operation, const char* name) {
  const OmniCall call = {operation, name, NULL, 0};
  bridge_suspended++;
  const int result = offer_to_all(&call);
  bridge_suspended--;
  return is_taken(result);
}
