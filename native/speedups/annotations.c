/* The most frequent annotations, in C. Each does what the Python function of the same name does,
   but only for its common arguments. DEFER() passes any other call to the Python function. */
#include "speedups.h"

#include <structmember.h>

#include "shim.h"

#define SHORTCUT(name) \
  static PyObject* name(PyObject* self, PyObject* const* args, size_t flags, PyObject* keywords)
#define COUNT PyVectorcall_NARGS(flags)
#define DEFER() PyObject_Vectorcall(((Shortcut*)self)->function, args, flags, keywords)
#define SLOT(task, offset) (*(PyObject**)((char*)(task) + (offset)))

enum { NAME_SLOTS = 4096, DOMAIN_SLOTS = 64 };
enum { SUSPENDABLE = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR };

static struct {
  PyTypeObject *task_type, *domain_type, *string_type;
  Py_ssize_t name, domain, details, open; /* Offsets of a Task's slots. */
  PyObject *string_handle, *domain_state, *introduce_thread, *note_exception, *overlapped,
      *nothing_open;
  PyObject *domain_keyword, *enter_name, *enter_context_name;
} python;

static struct {
  const volatile uint32_t* listening; /* NULL until a collector is attached. */
  __typeof__(pyittbind_begin)* begin;
  __typeof__(pyittbind_begin_again)* begin_again;
  __typeof__(pyittbind_end)* end;
  __typeof__(pyittbind_leave)* leave;
  __typeof__(pyittbind_marker)* marker;
} shim;

/* Caches of the collector's handles, by the address of the Python name or domain. A cache keeps its
   keys alive, so that their addresses cannot be reused. */
typedef struct Cached {
  PyObject* key;
  void* handle;
} Cached;
static Cached names[NAME_SLOTS];
static Cached domains[DOMAIN_SLOTS];
static char domain_enabled[DOMAIN_SLOTS];
static uint64_t domain_changes;

static __thread char introduced;

static inline size_t slot_of(const PyObject* key, size_t slots) {
  return ((uintptr_t)key * UINT64_C(0x9E3779B97F4A7C15) >> 40) % slots;
}

static void remember(Cached* cached, PyObject* key, void* handle) {
  cached->handle = handle;
  Py_XSETREF(cached->key, Py_NewRef(key));
}

/* The resolve functions return -1 with an exception set. This one otherwise returns whether the
   domain is enabled. */
static inline int resolve_domain(PyObject* domain, IttDomain** handle) {
  size_t slot = slot_of(domain, DOMAIN_SLOTS);
  if (domains[slot].key == domain) {
    *handle = domains[slot].handle;
    return domain_enabled[slot];
  }
  uint64_t changes = domain_changes;
  PyObject* state = PyObject_CallOneArg(python.domain_state, domain);
  if (!state) return -1;
  *handle = PyLong_AsVoidPtr(PyTuple_GET_ITEM(state, 0));
  int enabled = PyTuple_GET_ITEM(state, 1) == Py_True;
  Py_DECREF(state);
  /* Another thread may have set `Domain.enabled` while Python ran, and then this result is stale.
   */
  if (changes == domain_changes) {
    domain_enabled[slot] = (char)enabled;
    remember(&domains[slot], domain, *handle);
  }
  return enabled;
}

static inline int resolve_name(PyObject* name, IttString** handle) {
  Cached* cached = &names[slot_of(name, NAME_SLOTS)];
  if (cached->key == name) {
    *handle = cached->handle;
    return 0;
  }
  PyObject* address = PyObject_CallOneArg(python.string_handle, name);
  if (!address) return -1;
  *handle = PyLong_AsVoidPtr(address);
  Py_DECREF(address);
  remember(cached, name, *handle);
  return 0;
}

/* Leaves `text` NULL if the event is not to be sent. */
static inline int resolve(PyObject* name, PyObject* domain, IttString** text, IttDomain** handle) {
  *text = NULL;
  int enabled = resolve_domain(domain, handle);
  if (enabled <= 0 || !*shim.listening) return enabled;
  if (!introduced) {
    PyObject* result = PyObject_CallNoArgs(python.introduce_thread);
    if (!result) return -1;
    Py_DECREF(result);
    introduced = 1;
  }
  return resolve_name(name, text);
}

static inline int is_name(PyObject* name) {
  return PyUnicode_CheckExact(name) || Py_IS_TYPE(name, python.string_type);
}

/* The `domain` argument, or None if there is none. NULL if the call has any other keyword. */
static inline PyObject* domain_keyword(PyObject* const* values, PyObject* keywords) {
  if (!keywords) return Py_None;
  if (PyTuple_GET_SIZE(keywords) != 1 || PyTuple_GET_ITEM(keywords, 0) != python.domain_keyword) {
    return NULL;
  }
  PyObject* domain = values[0];
  int valid = PyUnicode_CheckExact(domain) || Py_IS_TYPE(domain, python.domain_type);
  return valid || domain == Py_None ? domain : NULL;
}

__attribute__((noinline)) static int begin_slowly(PyObject* name, PyObject* domain,
                                                  PyObject* owner) {
  IttString* text;
  IttDomain* handle;
  if (resolve(name, domain, &text, &handle) < 0) return -1;
  void* frame = PyDict_GET_SIZE(python.overlapped) ? PyEval_GetFrame() : NULL;
  shim.begin(handle, text, (uintptr_t)owner, (uintptr_t)frame, NULL);
  return 0;
}

static inline int begin(PyObject* name, PyObject* domain, PyObject* owner) {
  size_t slot = slot_of(domain, DOMAIN_SLOTS);
  const Cached* text = &names[slot_of(name, NAME_SLOTS)];
  int ready = text->key == name && text->handle && domains[slot].key == domain &&
              domain_enabled[slot] && *shim.listening && !PyDict_GET_SIZE(python.overlapped);
  if (ready && shim.begin_again(domains[slot].handle, text->handle, (uintptr_t)owner)) return 0;
  return begin_slowly(name, domain, owner);
}

static inline PyObject* begin_bare(PyObject* name, PyObject* domain) {
  if (shim.listening && begin(name, domain, NULL) < 0) return NULL;
  Py_RETURN_NONE;
}

static inline PyObject* end_bare(PyObject* domain) {
  IttDomain* handle;
  if (!shim.listening) Py_RETURN_NONE;
  if (resolve_domain(domain, &handle) < 0) return NULL;
  shim.end(handle, NULL, 0);
  Py_RETURN_NONE;
}

static PyObject* new_task(PyObject* name, PyObject* domain) {
  PyObject* task = python.task_type->tp_alloc(python.task_type, 0);
  if (!task) return NULL;
  SLOT(task, python.name) = Py_NewRef(name);
  SLOT(task, python.domain) = Py_NewRef(domain);
  SLOT(task, python.details) = Py_NewRef(Py_None);
  SLOT(task, python.open) = Py_NewRef(python.nothing_open);
  return task;
}

static PyObject* mark(PyObject* name, PyObject* domain) {
  IttString* text;
  IttDomain* handle;
  if (!shim.listening) Py_RETURN_NONE;
  if (resolve(name, domain, &text, &handle) < 0) return NULL;
  if (text) shim.marker(handle, NULL, 0, (IttId){0, 0, 0}, text, ITT_SCOPE_THREAD);
  Py_RETURN_NONE;
}

/* `function(name, domain=...)` and `Domain.function(name)`. */
#define NAMED_SHORTCUTS(function, action)                                            \
  SHORTCUT(function) {                                                               \
    PyObject* domain = COUNT == 1 ? domain_keyword(args + 1, keywords) : NULL;       \
    return domain && is_name(args[0]) ? action(args[0], domain) : DEFER();           \
  }                                                                                  \
  SHORTCUT(domain_##function) {                                                      \
    int common = COUNT == 2 && !keywords && Py_IS_TYPE(args[0], python.domain_type); \
    return common && is_name(args[1]) ? action(args[1], args[0]) : DEFER();          \
  }
NAMED_SHORTCUTS(named_task, new_task)
NAMED_SHORTCUTS(task_begin, begin_bare)
NAMED_SHORTCUTS(marker, mark)

SHORTCUT(task) {
  PyObject* domain = COUNT == 0 ? domain_keyword(args, keywords) : NULL;
  return domain ? new_task(Py_None, domain) : named_task(self, args, flags, keywords);
}

SHORTCUT(task_end) {
  PyObject* domain = COUNT == 0 ? domain_keyword(args, keywords) : NULL;
  return domain ? end_bare(domain) : DEFER();
}

SHORTCUT(domain_task_end) {
  int common = COUNT == 1 && !keywords && Py_IS_TYPE(args[0], python.domain_type);
  return common ? end_bare(args[0]) : DEFER();
}

static inline int is_task_method(PyObject* const* args, size_t flags, PyObject* keywords,
                                 Py_ssize_t count) {
  if (COUNT != count || keywords) return 0;
  PyTypeObject* type = Py_TYPE(args[0]);
  int is_task = type == python.task_type || type == python.task_type->tp_base;
  return is_task && SLOT(args[0], python.name) && SLOT(args[0], python.domain) &&
         SLOT(args[0], python.open);
}

static inline int is_plain(PyObject* task) {
  return SLOT(task, python.details) == Py_None && SLOT(task, python.name) != Py_None;
}

static inline int begin_owned(PyObject* task) {
  return begin(SLOT(task, python.name), SLOT(task, python.domain), task);
}

/* Whether the caller is a generator or coroutine, or an `__enter__` that may be working for one.
   The task may then have to be overlapped, which Python decides. */
static inline int caller_needs_a_look(void) {
  PyFrameObject* frame = PyEval_GetFrame();
  if (!frame) return 0;
  PyCodeObject* code = PyFrame_GetCode(frame);
  int unusual = (code->co_flags & SUSPENDABLE) || code->co_name == python.enter_name ||
                code->co_name == python.enter_context_name;
  Py_DECREF(code);
  return unusual;
}

static PyObject* leave(PyObject* task, PyObject* error) {
  int interrupted = 0;
  if (error != Py_None) {
    PyObject* result = PyObject_CallFunctionObjArgs(python.note_exception, task, error, NULL);
    /* At the recursion limit, noting the exception fails too. The task must end all the same. */
    if (!result && PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
    interrupted = PyErr_Occurred() != NULL;
    Py_XDECREF(result);
  }
  shim.leave((uintptr_t)task);
  return interrupted ? NULL : Py_NewRef(Py_None);
}

SHORTCUT(block_enter) {
  if (!is_task_method(args, flags, keywords, 1)) return DEFER();
  if (shim.listening) {
    if (!is_plain(args[0]) || caller_needs_a_look()) return DEFER();
    if (begin_owned(args[0]) < 0) return NULL;
  }
  return Py_NewRef(args[0]);
}

SHORTCUT(block_exit) {
  if (!is_task_method(args, flags, keywords, 4)) return DEFER();
  if (!shim.listening) Py_RETURN_NONE;
  return PyDict_GET_SIZE(SLOT(args[0], python.open)) ? DEFER() : leave(args[0], args[2]);
}

SHORTCUT(call_begin) {
  if (!is_task_method(args, flags, keywords, 1)) return DEFER();
  if (!shim.listening) Py_RETURN_NONE;
  if (!is_plain(args[0])) return DEFER();
  return begin_owned(args[0]) < 0 ? NULL : Py_NewRef(Py_True);
}

SHORTCUT(call_end) {
  int nested = is_task_method(args, flags, keywords, 3) && args[1] == Py_True && shim.listening;
  return nested ? leave(args[0], args[2]) : DEFER();
}

vectorcallfunc find_shortcut(const char* name) {
  static const struct {
    const char* name;
    vectorcallfunc function;
  } shortcuts[] = {
      {"task", task},
      {"task_begin", task_begin},
      {"task_end", task_end},
      {"marker", marker},
      {"Domain.task", domain_named_task},
      {"Domain.task_begin", domain_task_begin},
      {"Domain.task_end", domain_task_end},
      {"Domain.marker", domain_marker},
      {"Task.__enter__", block_enter},
      {"Task.__exit__", block_exit},
      {"Task._begin", call_begin},
      {"Task._end", call_end},
  };
  for (size_t i = 0; i < sizeof shortcuts / sizeof *shortcuts; i++) {
    if (strcmp(name, shortcuts[i].name) == 0) return shortcuts[i].function;
  }
  return NULL;
}

static int find_slot(const char* name, Py_ssize_t* offset) {
  PyObject* slot = PyObject_GetAttrString((PyObject*)python.task_type, name);
  if (!slot) return 0;
  int found = Py_IS_TYPE(slot, &PyMemberDescr_Type);
  if (found) *offset = ((PyMemberDescrObject*)slot)->d_member->offset;
  if (!found) PyErr_Format(PyExc_TypeError, "%s is not a slot", name);
  Py_DECREF(slot);
  return found;
}

PyObject* configure(PyObject* Py_UNUSED(module), PyObject* arguments) {
  if (!PyArg_ParseTuple(arguments, "O!O!O!OOOOO!O!", &PyType_Type, &python.task_type, &PyType_Type,
                        &python.domain_type, &PyType_Type, &python.string_type,
                        &python.string_handle, &python.domain_state, &python.introduce_thread,
                        &python.note_exception, &PyDict_Type, &python.overlapped, &PyDict_Type,
                        &python.nothing_open)) {
    return NULL;
  }
  /* These objects are never released, so that annotations still work while the interpreter exits.
   */
  Py_INCREF(arguments);
  int done = find_slot("_name", &python.name) && find_slot("_domain", &python.domain) &&
             find_slot("_details", &python.details) && find_slot("_open", &python.open) &&
             (python.domain_keyword = PyUnicode_InternFromString("domain")) &&
             (python.enter_name = PyUnicode_InternFromString("__enter__")) &&
             (python.enter_context_name = PyUnicode_InternFromString("enter_context"));
  return done ? Py_NewRef(Py_None) : NULL;
}

static int to_address(PyObject* number, void* address) {
  void* value = PyLong_AsVoidPtr(number);
  memcpy(address, &value, sizeof value);
  return !PyErr_Occurred();
}

PyObject* attach(PyObject* Py_UNUSED(module), PyObject* arguments) {
  int done = PyArg_ParseTuple(arguments, "O&O&O&O&O&O&", to_address, &shim.begin, to_address,
                              &shim.begin_again, to_address, &shim.end, to_address, &shim.leave,
                              to_address, &shim.marker, to_address, &shim.listening);
  return done ? Py_NewRef(Py_None) : NULL;
}

PyObject* forget_domains(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(unused)) {
  domain_changes++;
  for (size_t slot = 0; slot < DOMAIN_SLOTS; slot++) Py_CLEAR(domains[slot].key);
  Py_RETURN_NONE;
}
