/* What the files of the accelerator, pyittbind._speedups, share.

   The accelerator makes annotations fast, and makes them safe from signals: Python runs a signal's
   handler only between bytecodes, so it cannot interrupt C code that calls no Python. Each function
   here therefore makes its calls to Python first, and only then changes any state. */
#ifndef PYITTBIND_SPEEDUPS_H
#define PYITTBIND_SPEEDUPS_H

#include "sharing.h"
/* Python.h, which that includes, must come first. */
#include <frameobject.h>

#include "shim.h"

#pragma GCC visibility push(hidden)

/* Stands in for a Python function. It handles the common arguments itself, and passes all others
   to that function, so that the two cannot differ in what they accept or raise. */
typedef struct Shortcut {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject* function;
  PyObject* dict;
  int kind;             /* Tells apart the shortcuts that share a C function. */
  int is_domain_method; /* Its first argument is a Domain. */
} Shortcut;

#define SHORTCUT(name) \
  PyObject* name(PyObject* self, PyObject* const* args, size_t flags, PyObject* keywords)
#define COUNT PyVectorcall_NARGS(flags)
#define KIND (((Shortcut*)self)->kind)
#define DEFER() PyObject_Vectorcall(((Shortcut*)self)->function, args, flags, keywords)

typedef struct ShortcutRow {
  const char* name;
  vectorcallfunc function;
  int kind;
} ShortcutRow;

/* The native form of the function with this qualified name, or NULL. */
const ShortcutRow* find_shortcut(const char* name);

/* What `configure` is given; pyittbind/__init__.py says what each is. */
/* clang-format off */
#define PYTHON_OBJECTS(X) \
  X(Block) X(Task) X(Region) X(Frame) X(Event) X(Span) X(OverlappedTask) X(Domain) \
  X(StringHandle) X(Id) X(Counter) X(Holding) X(modules) X(open_steps) X(string_handle) \
  X(domain_state) X(introduce_thread) X(call_site) X(find_holder) X(note_exception)
#define PYTHON_SLOTS(X) \
  X(Block, _kind) X(Block, _name) X(Block, _domain) X(Block, _details) X(Span, id) X(Span, _task) \
  X(Counter, _domain) X(Counter, _code) X(Counter, _v3) X(Counter, _address) \
  X(Holding, _sync) X(Holding, _lock) X(Holding, _address)
#define PYTHON_WORDS(X) \
  X(domain) X(id) X(parent) X(timestamp) X(overlapped) X(__enter__) X(__exit__) X(__aenter__) \
  X(enter_context) X(enter_async_context) X(__class__) X(_detail) X(_steps) X(_failed) X(_create) \
  X(send) X(throw) X(close) X(asend) X(athrow) X(aclose) X(gi_frame) X(cr_frame) X(ag_frame) \
  X(gi_code) X(gi_suspended) X(cr_await) X(cr_running) X(ag_running)
#define SHIM_FUNCTIONS(X) \
  X(table) X(listening) X(marker) X(begin) X(begin_plain) X(end) X(end_plain) X(end_innermost) \
  X(continue_in) X(find_current) X(find_owned) X(end_by_id) X(is_open) X(forget_runner) \
  X(generate_id) X(annotate) X(count) X(send_begin) X(find_within) X(flow_count)
/* clang-format on */

#define OBJECT_FIELD(name) PyObject* name;
#define SLOT_FIELD(type, name) Py_ssize_t type##name;
#define FUNCTION_FIELD(name) __typeof__(&pyittbind_##name) name;
extern struct Python {
  PYTHON_OBJECTS(OBJECT_FIELD)
} python;
/* Where each slot lies in its object. */
extern struct Slots {
  PYTHON_SLOTS(SLOT_FIELD)
} slots;
/* Interned strings. */
extern struct Words {
  PYTHON_WORDS(OBJECT_FIELD)
} words;
extern struct Shim {
  SHIM_FUNCTIONS(FUNCTION_FIELD)
} shim;

/* NULL until a collector is attached. Then it points to a number that is 0 while none records. */
extern const volatile uint32_t* ATOMIC listening;
extern int collector_is_ours;
extern const volatile uint32_t* flow_count;
extern const volatile int* collecting_garbage;

#define SLOT(object, type, name) (*(PyObject**)((char*)(object) + slots.type##name))
#define TYPE(name) ((PyTypeObject*)python.name)

/* The module's functions; pyittbind/_speedups.pyi describes them. */
PyObject* configure(PyObject* module, PyObject* arguments, PyObject* keywords);
PyObject* load(PyObject* module, PyObject* arguments);
PyObject* attach(PyObject* module, PyObject* is_ours);
PyObject* forget_domains(PyObject* module, PyObject* unused);
PyObject* here(PyObject* module, PyObject* unused);
PyObject* inherit_speed(PyObject* module, PyObject* type);
PyObject* prepare_functions(PyObject* module, PyObject* arguments);
PyObject* add_request(PyObject* module, PyObject* request);
PyObject* remove_request(PyObject* module, PyObject* request);

/* These set up a file's types, and return -1 on failure. */
int add_caller_types(PyObject* module);
int prepare_run_types(void);
int prepare_context(void);

#pragma GCC visibility pop
#endif
