/* What the files of the accelerator, pyittbind._speedups, share. */
#ifndef PYITTBIND_SPEEDUPS_H
#define PYITTBIND_SPEEDUPS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* Stands in for a Python function. It handles the common arguments itself, and passes all others
   to that function, so that the two cannot differ in what they accept or raise. */
typedef struct Shortcut {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject* function;
  PyObject* dict;
} Shortcut;

/* The native form of the function with this qualified name, or NULL. */
vectorcallfunc find_shortcut(const char* name);

/* The module's functions; pyittbind/_speedups.pyi describes them. */
PyObject* configure(PyObject* module, PyObject* arguments);
PyObject* attach(PyObject* module, PyObject* arguments);
PyObject* forget_domains(PyObject* module, PyObject* unused);

#endif
