// The few functions of CPython's stable ABI that the gate calls, so that it needs no headers.
#pragma once

#include <sys/types.h>

extern "C" {
#pragma GCC visibility push(default)

struct PyObject;
extern PyObject* PyExc_KeyboardInterrupt;
extern PyObject* PyExc_SystemExit;

int Py_IsInitialized();
int Py_AtExit(void (*)());
int Py_AddPendingCall(int (*)(void*), void*);
void Py_IncRef(PyObject*);
void Py_DecRef(PyObject*);

void* PyGILState_GetThisThreadState();
int PyGILState_Ensure();
void PyGILState_Release(int);
enum { PyGILState_LOCKED };  // What PyGILState_Ensure returns if the thread held the GIL already.
void* PyEval_SaveThread();
void PyEval_RestoreThread(void* thread_state);
int PyThreadState_SetAsyncExc(unsigned long thread, PyObject* type);

void PyErr_Fetch(PyObject** type, PyObject** value, PyObject** traceback);
void PyErr_Restore(PyObject* type, PyObject* value, PyObject* traceback);
void PyErr_NormalizeException(PyObject** type, PyObject** value, PyObject** traceback);
void PyErr_WriteUnraisable(PyObject* culprit);
int PyErr_ExceptionMatches(PyObject* type);
void PyErr_Clear();

PyObject* PyObject_CallFunctionObjArgs(PyObject* callable, ...);
PyObject* PyEval_GetFrame();
PyObject* PyObject_GetAttrString(PyObject*, const char* name);
int PyObject_IsTrue(PyObject*);
PyObject* PySequence_GetItem(PyObject*, ssize_t index);
ssize_t PyTuple_Size(PyObject*);
PyObject* PyTuple_GetItem(PyObject*, ssize_t index);
PyObject* PyDict_New();
int PyDict_SetItem(PyObject*, PyObject* key, PyObject* value);
PyObject* PyUnicode_DecodeUTF8(const char*, ssize_t size, const char* errors);
PyObject* PyLong_FromLongLong(long long);
PyObject* PyLong_FromUnsignedLongLong(unsigned long long);
PyObject* PyFloat_FromDouble(double);

#pragma GCC visibility pop
}
