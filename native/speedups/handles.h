/* Caches of the collector's handles, by the address of the Python name or domain. The functions
   return -1 with an exception set if Python, which they ask on a miss, fails. */
#ifndef PYITTBIND_SPEEDUPS_HANDLES_H
#define PYITTBIND_SPEEDUPS_HANDLES_H

#include "context.h"

#pragma GCC visibility push(hidden)

enum { NAME_SLOTS = 4096, DOMAIN_SLOTS = 64 };

/* A cache keeps its keys alive, so that their addresses cannot be reused. */
typedef struct Cached {
  PyObject* ATOMIC key;
  ATOMIC uintptr_t handle; /* A domain's has the bit ENABLED added, if it is enabled. */
#ifdef Py_GIL_DISABLED
  ATOMIC uint64_t version; /* Odd while the slot is being changed. Readers take no lock. */
#endif
} Cached;
enum { ENABLED = 1 };
extern Cached cached_names[NAME_SLOTS], cached_domains[DOMAIN_SLOTS];

int look_up_domain(PyObject* domain, IttDomain** handle);
int look_up_name(PyObject* name, IttString** handle);
int introduce_thread(void);

static inline size_t slot_of(uintptr_t key, size_t count) {
  return (key * UINT64_C(0x9E3779B97F4A7C15) >> 40) % count;
}

/* Returns whether the slot holds `key`. */
static inline int recall(const Cached* cached, PyObject* key, uintptr_t* handle) {
#ifdef Py_GIL_DISABLED
  const uint64_t version = cached->version;
  *handle = cached->handle;
  return cached->key == key && version % 2 == 0 && cached->version == version;
#else
  *handle = cached->handle;
  return cached->key == key;
#endif
}

/* Returns whether the domain is enabled, or -1, with no exception, if it is not in the cache. */
static inline int recall_domain(PyObject* domain, IttDomain** handle) {
  uintptr_t found;
  if (!recall(&cached_domains[slot_of((uintptr_t)domain, DOMAIN_SLOTS)], domain, &found)) return -1;
  *handle = (IttDomain*)(found & ~(uintptr_t)ENABLED);
  return found & ENABLED;
}

/* Returns whether the name is in the cache. */
static inline int recall_name(PyObject* name, IttString** handle) {
  uintptr_t found;
  if (!recall(&cached_names[slot_of((uintptr_t)name, NAME_SLOTS)], name, &found)) return 0;
  *handle = (IttString*)found;
  return 1;
}

/* Returns whether the domain is enabled. */
static inline int resolve_domain(PyObject* domain, IttDomain** handle) {
  const int enabled = recall_domain(domain, handle);
  return enabled < 0 ? look_up_domain(domain, handle) : enabled;
}

static inline int resolve_name(PyObject* name, IttString** handle) {
  return recall_name(name, handle) ? 0 : look_up_name(name, handle);
}

/* Tells the collector about the calling thread, before its first event. */
static inline int introduce(void) {
  look_around();
  return view.introduced ? 0 : introduce_thread();
}

/* Returns whether the event is to be sent. If not, or if `name` is None, `text` is left NULL. */
static inline int resolve(PyObject* name, PyObject* domain, IttString** text, IttDomain** handle) {
  *text = NULL;
  const int enabled = resolve_domain(domain, handle);
  if (enabled <= 0) return enabled;
  if (!*listening) return 0;
  return introduce() < 0 || (name != Py_None && resolve_name(name, text) < 0) ? -1 : 1;
}

/* Begins a nested task, if that needs nothing from Python and nothing but the thread's stack lies
   around it. That is nearly always. Otherwise it returns 0. Something must be recording. */
static inline TaskHandle begin_at_once(PyObject* name, PyObject* domain, uintptr_t owner) {
  const PyThreadState* thread = look_around();
  IttString* text;
  IttDomain* handle;
  if (!recall_name(name, &text) || recall_domain(domain, &handle) <= 0 || !view.introduced ||
      !view.is_plain)
    return 0;
  return shim.begin_plain(handle, text, owner, (uintptr_t)thread->context);
}

/* `id` is None, an Id, or an integer that has been checked, which counts within the domain. */
static inline IttId native_id(PyObject* id, const IttDomain* domain, int zero_is_none) {
  if (id == Py_None) return (IttId){0, 0, 0};
  if (PyTuple_Check(id)) {
    return (IttId){PyLong_AsUnsignedLongLongMask(PyTuple_GET_ITEM(id, 0)),
                   PyLong_AsUnsignedLongLongMask(PyTuple_GET_ITEM(id, 1)),
                   PyLong_AsUnsignedLongLongMask(PyTuple_GET_ITEM(id, 2))};
  }
  const uint64_t number = PyLong_AsUnsignedLongLongMask(id);
  return (IttId){number || !zero_is_none ? (uintptr_t)domain : 0, number, 0};
}

#pragma GCC visibility pop
#endif
