/* pyittbind._speedups: the Shortcut type and the module around it. */
#include "speedups.h"

#include <stddef.h>

static PyObject* shortcut_new(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  static char* names[] = {"name", "function", NULL};
  const char* name;
  PyObject* function;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "sO", names, &name, &function)) return NULL;
  const ShortcutRow* row = find_shortcut(name);
  if (!row) return PyErr_Format(PyExc_ValueError, "no shortcut for %s", name);
  Shortcut* self = (Shortcut*)type->tp_alloc(type, 0);
  if (!self) return NULL;
  self->vectorcall = row->function;
  self->kind = row->kind;
  self->is_domain_method = strncmp(name, "Domain.", strlen("Domain.")) == 0;
  self->function = Py_NewRef(function);
  return (PyObject*)self;
}

static int shortcut_traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(((Shortcut*)self)->function);
  Py_VISIT(((Shortcut*)self)->dict);
  return 0;
}

static void shortcut_dealloc(PyObject* self) {
  PyObject_GC_UnTrack(self);
  Py_XDECREF(((Shortcut*)self)->function);
  Py_XDECREF(((Shortcut*)self)->dict);
  Py_TYPE(self)->tp_free(self);
}

static PyObject* shortcut_bind(PyObject* self, PyObject* instance, PyObject* Py_UNUSED(type)) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

static PyObject* shortcut_repr(PyObject* self) {
  return PyObject_Repr(((Shortcut*)self)->function);
}

static PyGetSetDef shortcut_attributes[] = {{"__dict__", PyObject_GenericGetDict, NULL, NULL, NULL},
                                            {0}};

static PyTypeObject shortcut_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "pyittbind._speedups.Shortcut",
    .tp_basicsize = sizeof(Shortcut),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_vectorcall_offset = offsetof(Shortcut, vectorcall),
    .tp_dictoffset = offsetof(Shortcut, dict),
    .tp_call = PyVectorcall_Call,
    .tp_new = shortcut_new,
    .tp_traverse = shortcut_traverse,
    .tp_dealloc = shortcut_dealloc,
    .tp_descr_get = shortcut_bind,
    .tp_repr = shortcut_repr,
    .tp_getset = shortcut_attributes,
};

/* Adds a method that is written in Python to the type, which Python code itself cannot change. */
static PyObject* show_method(PyObject* Py_UNUSED(module), PyObject* arguments) {
  PyObject *name, *function;
  if (!PyArg_ParseTuple(arguments, "UO", &name, &function)) return NULL;
  if (PyDict_SetItem(shortcut_type.tp_dict, name, function) < 0) return NULL;
  PyType_Modified(&shortcut_type);
  Py_RETURN_NONE;
}

static PyObject* as_builtin(PyObject* Py_UNUSED(module), PyObject* arguments) {
  PyObject* shortcut;
  const char *name, *documentation;
  if (!PyArg_ParseTuple(arguments, "O!ss", &shortcut_type, &shortcut, &name, &documentation)) {
    return NULL;
  }
  PyMethodDef* method = PyMem_RawMalloc(sizeof *method);
  if (!method) return PyErr_NoMemory();
  /* CPython keeps pointers to the definition and its texts, so they are never freed. The cast is
     safe because METH_FASTCALL | METH_KEYWORDS passes the same arguments as a vectorcall. */
  Py_INCREF(arguments);
  PyCFunction function = (PyCFunction)(void (*)(void))((Shortcut*)shortcut)->vectorcall;
  *method = (PyMethodDef){name, function, METH_FASTCALL | METH_KEYWORDS, documentation};
  return PyCFunction_New(method, shortcut);
}

static PyMethodDef functions[] = {
    {"add_request", add_request, METH_O, NULL},
    {"as_builtin", as_builtin, METH_VARARGS, NULL},
    {"attach", attach, METH_O, NULL},
    {"load", load, METH_VARARGS, NULL},
    {"configure", (PyCFunction)(void (*)(void))configure, METH_VARARGS | METH_KEYWORDS, NULL},
    {"forget_domains", forget_domains, METH_NOARGS, NULL},
    {"here", here, METH_NOARGS, NULL},
    {"inherit_speed", inherit_speed, METH_O, NULL},
    {"prepare_functions", prepare_functions, METH_VARARGS, NULL},
    {"remove_request", remove_request, METH_O, NULL},
    {"show_method", show_method, METH_VARARGS, NULL},
    {0}};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "pyittbind._speedups",
                                        .m_size = 0, .m_methods = functions};

PyMODINIT_FUNC PyInit__speedups(void) {
  /* The module's state is in C globals, which only one interpreter can own. A second import, as in
     a subinterpreter, fails, and the package then uses ctypes. */
  static ATOMIC int imported;
  if (imported++) return PyErr_Format(PyExc_ImportError, "the accelerator is already in use");
  PyObject* module = PyModule_Create(&definition);
  if (module && (PyModule_AddType(module, &shortcut_type) < 0 || add_caller_types(module) < 0 ||
                 prepare_run_types() < 0 || prepare_context() < 0))
    Py_CLEAR(module);
#ifdef Py_GIL_DISABLED
  if (module) PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  return module;
}
