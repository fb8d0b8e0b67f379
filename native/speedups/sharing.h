/* What keeps the accelerator's state safe in a free-threaded CPython. Where there is a GIL, that
   does the job, and all of this compiles to nothing. */
#ifndef PYITTBIND_SPEEDUPS_SHARING_H
#define PYITTBIND_SPEEDUPS_SHARING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* No Python code may run while one is held, so a reference is dropped only after `unlock`. */
typedef char SpinLock;

#ifdef Py_GIL_DISABLED

#include <sched.h>

enum { HAS_GIL = 0 };
#define PER_THREAD __thread
#define ATOMIC _Atomic

static inline int try_lock(SpinLock* flag) {
  return !__atomic_test_and_set(flag, __ATOMIC_ACQUIRE);
}
static inline void unlock(SpinLock* flag) { __atomic_clear(flag, __ATOMIC_RELEASE); }
static inline void lock(SpinLock* flag) {
  while (!try_lock(flag)) sched_yield();
}

/* Py_REFCNT can give too low a count while another thread changes it. */
static inline int has_one_reference(PyObject* object) {
  return PyUnstable_Object_IsUniquelyReferenced(object);
}

#else

enum { HAS_GIL = 1 };
#define PER_THREAD
#define ATOMIC

static inline int try_lock(SpinLock* flag) { return *flag ? 0 : (*flag = 1); }
static inline void unlock(SpinLock* flag) { *flag = 0; }
static inline void lock(SpinLock* Py_UNUSED(flag)) {}

static inline int has_one_reference(PyObject* object) { return Py_REFCNT(object) == 1; }

#endif

#if PY_VERSION_HEX < 0x030D0000
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }

static inline int PyDict_GetItemRef(PyObject* dict, PyObject* key, PyObject** value) {
  return (*value = Py_XNewRef(PyDict_GetItem(dict, key))) != NULL;
}

static inline int PyDict_Pop(PyObject* dict, PyObject* key, PyObject** value) {
  return PyDict_GetItemRef(dict, key, value) && PyDict_DelItem(dict, key) == 0;
}
#endif
#endif
