/* What the accelerator knows of the Python package, the shim and the collector's handles. */
#include "handles.h"

#include <dlfcn.h>
#include <structmember.h>

struct Python python;
struct Slots slots;
struct Words words;
struct Shim shim;
const volatile uint32_t* ATOMIC listening;
int collector_is_ours;
const volatile uint32_t* flow_count;
const volatile int* collecting_garbage;

Cached cached_names[NAME_SLOTS], cached_domains[DOMAIN_SLOTS];
static ATOMIC uint64_t domain_changes;
static SpinLock writing;

/* Is called with the lock `writing`, and releases it. A NULL key empties the slot. */
static void remember_and_unlock(Cached* cached, PyObject* key, uintptr_t handle) {
  PyObject* old = cached->key;
#ifdef Py_GIL_DISABLED
  cached->version++;
#endif
  cached->handle = handle;
  cached->key = Py_XNewRef(key);
#ifdef Py_GIL_DISABLED
  cached->version++;
#endif
  unlock(&writing);
  Py_XDECREF(old);
}

int look_up_domain(PyObject* domain, IttDomain** handle) {
  const uint64_t changes = domain_changes;
  PyObject* state = PyObject_CallOneArg(python.domain_state, domain);
  if (!state) return -1;
  *handle = PyLong_AsVoidPtr(PyTuple_GET_ITEM(state, 0));
  const int enabled = PyTuple_GET_ITEM(state, 1) == Py_True;
  Py_DECREF(state);
  lock(&writing);
  /* Another thread may have set `Domain.enabled` while Python ran, which makes the result stale. */
  remember_and_unlock(&cached_domains[slot_of((uintptr_t)domain, DOMAIN_SLOTS)],
                      changes == domain_changes ? domain : NULL,
                      (uintptr_t)*handle | (enabled ? ENABLED : 0));
  return enabled;
}

int look_up_name(PyObject* name, IttString* room, IttString** handle) {
  PyObject* address = PyObject_CallOneArg(python.string_handle, name);
  if (!address) return -1;
  if (address == Py_None) {
    Py_DECREF(address);
    *(*handle = room) = (IttString){.text = PyUnicode_AsUTF8(name), .tag = PYITTBIND_PASSING_NAME};
    return room->text ? 0 : -1;
  }
  *handle = PyLong_AsVoidPtr(address);
  Py_DECREF(address);
  lock(&writing);
  remember_and_unlock(&cached_names[slot_of((uintptr_t)name, NAME_SLOTS)], name,
                      (uintptr_t)*handle);
  return 0;
}

int introduce_thread(void) {
  PyObject* result = PyObject_CallNoArgs(python.introduce_thread);
  if (!result) return -1;
  Py_DECREF(result);
  look_around();
  view.introduced = thread_introduced = 1;
  return 0;
}

PyObject* forget_domains(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(unused)) {
  domain_changes++;
  for (size_t slot = 0; slot < DOMAIN_SLOTS; slot++) {
    lock(&writing);
    remember_and_unlock(&cached_domains[slot], NULL, 0);
  }
  Py_RETURN_NONE;
}

static int find_slot(PyObject* type, const char* name, Py_ssize_t* offset) {
  PyObject* slot = PyObject_GetAttrString(type, name);
  if (!slot) return 0;
  const int found = Py_IS_TYPE(slot, &PyMemberDescr_Type);
  if (found) *offset = ((PyMemberDescrObject*)slot)->d_member->offset;
  if (!found) PyErr_Format(PyExc_TypeError, "%s is not a slot", name);
  Py_DECREF(slot);
  return found;
}

/* Nothing here is ever released, so that annotations still work while the interpreter exits. */
PyObject* configure(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(arguments),
                    PyObject* keywords) {
#define TAKE(name) \
  if (!(python.name = PyMapping_GetItemString(keywords, #name))) return NULL;
#define FIND(type, name) \
  if (!find_slot(python.type, #name, &slots.type##name)) return NULL;
#define INTERN(name) \
  if (!(words.name = PyUnicode_InternFromString(#name))) return NULL;
  PYTHON_OBJECTS(TAKE)
  PYTHON_SLOTS(FIND)
  PYTHON_WORDS(INTERN)
  Py_RETURN_NONE;
}

PyObject* load(PyObject* Py_UNUSED(module), PyObject* arguments) {
  PyObject *handle, *flag;
  if (!PyArg_ParseTuple(arguments, "O!O!", &PyLong_Type, &handle, &PyLong_Type, &flag)) return NULL;
  void* library = PyLong_AsVoidPtr(handle);
  collecting_garbage = PyLong_AsVoidPtr(flag);
#define BIND(name)                                       \
  if (!(shim.name = dlsym(library, "pyittbind_" #name))) \
    return PyErr_Format(PyExc_OSError, "%s", dlerror());
  SHIM_FUNCTIONS(BIND)
  flow_count = shim.flow_count();
  Py_RETURN_NONE;
}

PyObject* attach(PyObject* Py_UNUSED(module), PyObject* is_ours) {
  collector_is_ours = is_ours == Py_True;
  listening = shim.listening(); /* Last, since other threads act on it at once. */
  Py_RETURN_NONE;
}
