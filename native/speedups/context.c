#include "context.h"

#include <pthread.h>

PER_THREAD struct View view;
__thread char thread_introduced;

/* A context may hold any number of suspended blocks and of variables, which must not slow each
 * call. */
enum { MOST_SUSPENDED = 32, MOST_NODES = 64 };

static PyObject *variable, *greenlet_module_name;
/* A weak reference to each greenlet that has made a call, by its address. */
static PyObject* greenlets;

/* The array that the latest Place points to. Without a GIL each thread has one, until it ends. */
static PER_THREAD uintptr_t* runners;
static PER_THREAD size_t runner_room;
static pthread_key_t runners_key;

static void free_runners(void* array) {
  free(array);
  runners = NULL, runner_room = 0;
}

static void open_blocks_dealloc(PyObject* self) {
  OpenBlocks* list = (OpenBlocks*)self;
  for (size_t index = 0; index < list->count; index++) Py_XDECREF(list->blocks[index].coroutine);
  PyMem_Free(list->blocks);
  PyObject_Free(self);
}

/* Its tasks mean nothing in another process, so a pickled context has None in its place. */
static PyObject* open_blocks_reduce(PyObject* Py_UNUSED(self), PyObject* Py_UNUSED(unused)) {
  return Py_BuildValue("O()", Py_TYPE(Py_None));
}

static PyMethodDef open_blocks_methods[] = {{"__reduce__", open_blocks_reduce, METH_NOARGS, NULL},
                                            {0}};

static PyTypeObject open_blocks_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "pyittbind._speedups.OpenBlocks",
    .tp_basicsize = sizeof(OpenBlocks),
    .tp_dealloc = open_blocks_dealloc,
    .tp_methods = open_blocks_methods,
};

int prepare_context(void) {
  if (!HAS_GIL && (errno = pthread_key_create(&runners_key, free_runners)))
    return PyErr_SetFromErrno(PyExc_ImportError), -1;
  variable = PyContextVar_New("pyittbind", NULL);
  greenlet_module_name = PyUnicode_InternFromString("greenlet._greenlet");
  greenlets = PyDict_New();
  return variable && greenlet_module_name && greenlets ? PyType_Ready(&open_blocks_type) : -1;
}

/* A borrowed reference, or NULL. */
static inline OpenBlocks* current_list(void) {
  PyObject* value = NULL;
  if (PyContextVar_Get(variable, NULL, &value) < 0 || !value) return NULL;
  const int is_ours = Py_IS_TYPE(value, &open_blocks_type);
  Py_DECREF(value);
  return is_ours ? (OpenBlocks*)value : NULL;
}

static size_t inherited_count(const OpenBlocks* list, const PyThreadState* thread) {
  return list->context == thread->context ? list->inherited : list->count;
}

static void notice_new_greenlet(PyObject* greenlet) {
  PyObject* address = PyLong_FromVoidPtr(greenlet);
  PyObject* reference = address ? PyWeakref_NewRef(greenlet, NULL) : NULL;
  /* An object has one plain weak reference, which everyone shares. */
  if (reference && PyDict_GetItem(greenlets, address) != reference) {
    shim.forget_runner((uintptr_t)greenlet, NULL);
    PyDict_SetItem(greenlets, address, reference);
  }
  PyErr_Clear();
  Py_XDECREF(reference);
  Py_XDECREF(address);
}

static uintptr_t current_greenlet(void) {
  static PyObject* ATOMIC getcurrent;
  if (!getcurrent) {
    PyObject* module;
    if (PyDict_GetItemRef(python.modules, greenlet_module_name, &module) <= 0) return 0;
    PyObject* function = PyObject_GetAttrString(module, "getcurrent");
    if (function) getcurrent = function;
    Py_DECREF(module);
  }
  PyObject* current = getcurrent ? PyObject_CallNoArgs(getcurrent) : NULL;
  PyObject* parent = current ? PyObject_GetAttr(current, words.parent) : NULL;
  /* greenlet refuses to answer while Python exits. */
  if (!parent) PyErr_Clear();
  const uintptr_t greenlet = parent && parent != Py_None ? (uintptr_t)current : 0;
  if (greenlet) notice_new_greenlet(current);
  Py_XDECREF(parent);
  Py_XDECREF(current);
  return greenlet;
}

__attribute__((noinline)) void renew_view(PyThreadState* thread) {
  const uintptr_t greenlet = current_greenlet();
  const OpenBlocks* list = current_list();
  view = (struct View){thread->id, thread->context_ver, greenlet, thread_introduced,
                       !greenlet && !(list && inherited_count(list, thread))};
}

/* A coroutine that is gone has left its block to its caller, by way of an ExitStack for example. */
static int is_running_or_gone(PyObject* reference) {
  PyObject* runner = referent(reference);
  if (!runner) return 1;
  PyObject* running =
      PyObject_GetAttr(runner, PyCoro_CheckExact(runner) ? words.cr_running : words.ag_running);
  if (!running) PyErr_Clear();
  Py_XDECREF(running);
  Py_DECREF(runner);
  return running == Py_True;
}

/* Whether a block of this very context lies around the caller, rather than being suspended. */
static int lies_around(const Entered* block, const PyThreadState* thread) {
  if (view.greenlet || block->runner == IN_WHOLE_CONTEXT) return 1;
  if (!block->runner) return 0;
  for (const _PyErr_StackItem* item = thread->exc_info; item; item = item->previous_item)
    if ((uintptr_t)item == block->runner) return 1;
  return block->coroutine && is_running_or_gone(block->coroutine);
}

/* Without a GIL, looking at a coroutine can leave us its last reference, and its finalizer can
   annotate. Our reference to the list keeps such a call from changing that in place. */
static TaskHandle context_task(const PyThreadState* thread) {
  OpenBlocks* list = current_list();
  if (!list) return 0;
  Py_INCREF(list);
  const size_t inherited = inherited_count(list, thread);
  TaskHandle task = 0;
  for (size_t index = list->count; index > 0 && !task;) {
    if (index > inherited && list->count - index == MOST_SUSPENDED) index = inherited;
    if (!index--) break;
    const Entered* block = &list->blocks[index];
    if ((index < inherited || lies_around(block, thread)) && shim.is_open(block->task))
      task = block->task;
  }
  Py_DECREF(list);
  return task;
}

Place find_place(void) {
  const PyThreadState* thread = look_around();
  const TaskHandle task = context_task(thread);
  size_t count = 0;
  for (const _PyErr_StackItem* item = thread->exc_info; item->previous_item;
       item = item->previous_item) {
    if (count == runner_room) {
      uintptr_t* grown = realloc(runners, (2 * runner_room + 64) * sizeof *runners);
      if (!grown) break;
      runners = grown, runner_room = 2 * runner_room + 64;
      if (!HAS_GIL) pthread_setspecific(runners_key, runners);
    }
    runners[count++] = (uintptr_t)item;
  }
  return (Place){runners, count, view.greenlet, (uintptr_t)thread->context, task};
}

PyObject* here(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(unused)) {
  const Place place = find_place();
  /* Creating most objects can start a garbage collection, which can run annotations. So copy first.
   */
  PyObject* copy =
      PyBytes_FromStringAndSize((const char*)place.runners, place.runner_count * sizeof(uintptr_t));
  PyObject* bytes = copy ? PyMemoryView_FromObject(copy) : NULL;
  PyObject* array = bytes ? PyObject_CallMethod(bytes, "cast", "s", "P") : NULL;
  Py_XDECREF(copy);
  Py_XDECREF(bytes);
  return Py_BuildValue("NKKK", array, (unsigned long long)place.greenlet,
                       (unsigned long long)place.context, (unsigned long long)place.context_task);
}

/* Setting a context variable costs more than recording a task, so a list is changed in place for as
   long as no copy of the context can see it. A context keeps its variables in a tree of "hamt"
   nodes, which its copies share. So that is while each node above the list has one reference. */
enum { NOT_FOUND, UNSHARED, SHARED };

typedef struct Search {
  const void* list;
  int nodes_left;
} Search;

static int find_sharing(PyObject* node, void* argument) {
  Search* search = argument;
  if (!search->nodes_left--) return SHARED;
  const char* type = Py_TYPE(node)->tp_name;
  int found = node == search->list ? UNSHARED : NOT_FOUND;
  if (!found && type[0] == 'h' && type[1] == 'a' && type[2] == 'm' && type[3] == 't' &&
      !PyType_HasFeature(Py_TYPE(node), Py_TPFLAGS_HEAPTYPE))
    found = Py_TYPE(node)->tp_traverse(node, find_sharing, search);
  return found && !has_one_reference(node) ? SHARED : found;
}

/* Moves or copies the blocks that are still open from one list to another, which may be the same.
 */
static int keep_open_blocks(OpenBlocks* to, const OpenBlocks* from, size_t inherited) {
  const size_t capacity = 2 * (from ? from->count : 0) + 4;
  Entered* blocks = PyMem_Malloc(capacity * sizeof *blocks);
  if (!blocks) return PyErr_NoMemory(), -1;
  size_t count = 0;
  to->inherited = 0;
  for (size_t index = 0; from && index < from->count; index++) {
    const Entered block = from->blocks[index];
    if (shim.is_open(block.task)) {
      blocks[count++] = block;
      to->inherited += index < inherited;
      Py_XINCREF(block.coroutine);
    }
    if (to == from) Py_XDECREF(block.coroutine);
  }
  PyMem_Free(to->blocks);
  to->blocks = blocks, to->count = count, to->capacity = capacity;
  return 0;
}

static OpenBlocks* replace_list(const OpenBlocks* old, PyThreadState* thread) {
  OpenBlocks* list = (OpenBlocks*)PyType_GenericAlloc(&open_blocks_type, 0);
  /* A collection can start in the middle of setting a variable, and setting another from a
     finalizer would then free the tree that is being read. */
  if (!list || *collecting_garbage) return list;
  PyObject* token = keep_open_blocks(list, old, old ? inherited_count(old, thread) : 0) < 0
                        ? NULL
                        : PyContextVar_Set(variable, (PyObject*)list);
  list->context = thread->context;
  if (!token) Py_CLEAR(list);
  Py_XDECREF(token);
  renew_view(thread);
  return list;
}

static inline void remove_block(OpenBlocks* list, size_t index) {
  Py_XDECREF(list->blocks[index].coroutine);
  for (size_t later = index + 1; later < list->count; later++)
    list->blocks[later - 1] = list->blocks[later];
  list->count--;
  list->inherited -= index < list->inherited;
}

OpenBlocks* own_open_blocks(void) {
  PyThreadState* thread = PyThreadState_Get();
  OpenBlocks* list = current_list();
  if (!list || list->context != thread->context ||
      PyContext_Type.tp_traverse(thread->context, find_sharing, &(Search){list, MOST_NODES}) !=
          UNSHARED)
    return replace_list(list, thread);
  while (list->count && !shim.is_open(list->blocks[list->count - 1].task))
    remove_block(list, list->count - 1);
  if (list->count == list->capacity && keep_open_blocks(list, list, list->inherited) < 0)
    return NULL;
  return (OpenBlocks*)Py_NewRef(list);
}

int withdraw_open_block(TaskHandle task) {
  OpenBlocks* list = own_open_blocks();
  if (!list) return -1;
  for (size_t index = list->count; index-- > 0;)
    if (list->blocks[index].task == task) remove_block(list, index);
  Py_DECREF(list);
  return 0;
}
