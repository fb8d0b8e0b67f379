#include "calls.h"

#include "blocks.h"

/* Each is None unless the call gives it. */
typedef struct Arguments {
  PyObject *first, *domain, *id, *parent, *timestamp, *overlapped;
} Arguments;

/* What a function takes beside its domain. */
enum { FIRST = 1, OPTIONAL_FIRST = 2, ID = 4, PARENT = 8, TIMESTAMP = 16, OVERLAPPED = 32 };

static inline int is_name(PyObject* name) {
  return PyUnicode_CheckExact(name) || Py_IS_TYPE(name, TYPE(StringHandle));
}

/* Larger numbers, up to 2^64 - 1, are left to Python. */
static int is_unsigned(PyObject* number) {
  int overflow;
  return PyLong_CheckExact(number) && PyLong_AsLongLongAndOverflow(number, &overflow) >= 0;
}

static int is_id(PyObject* id) { return Py_IS_TYPE(id, TYPE(Id)) || is_unsigned(id); }

static int read_keyword(PyObject* key, PyObject* value, int takes, Arguments* given) {
  const int is_none = value == Py_None;
  if (key == words.id && takes & ID) return given->id = value, is_none || is_id(value);
  if (key == words.parent && takes & PARENT) return given->parent = value, is_none || is_id(value);
  if (key == words.timestamp && takes & TIMESTAMP)
    return given->timestamp = value, is_none || is_unsigned(value);
  if (key == words.overlapped && takes & OVERLAPPED)
    return given->overlapped = value, is_none || PyBool_Check(value);
  return 0;
}

/* Returns 0 for a call that is rare or wrong. The caller checks `first`. */
static inline __attribute__((always_inline)) int read_arguments(PyObject* self,
                                                                PyObject* const* args, size_t flags,
                                                                PyObject* keywords, int takes,
                                                                Arguments* given) {
  *given = (Arguments){Py_None, Py_None, Py_None, Py_None, Py_None, Py_None};
  const int is_method = ((Shortcut*)self)->is_domain_method;
  const Py_ssize_t count = COUNT - is_method;
  if (count < !!(takes & FIRST) || count > !!(takes & (FIRST | OPTIONAL_FIRST))) return 0;
  if (is_method && !Py_IS_TYPE(given->domain = args[0], TYPE(Domain))) return 0;
  if (count) given->first = args[is_method];
  for (Py_ssize_t index = 0; keywords && index < PyTuple_GET_SIZE(keywords); index++) {
    PyObject *key = PyTuple_GET_ITEM(keywords, index), *value = args[COUNT + index];
    if (key == words.domain && !is_method) {
      if (!PyUnicode_CheckExact(value) && !Py_IS_TYPE(value, TYPE(Domain)) && value != Py_None)
        return 0;
      given->domain = value;
    } else if (!read_keyword(key, value, takes, given)) {
      return 0;
    }
  }
  return 1;
}
#define READ(takes) read_arguments(self, args, flags, keywords, takes, &given)

/* The domain of a call that has `count` other arguments and no keyword, or else NULL. */
static inline PyObject* plain_call_domain(PyObject* self, PyObject* const* args, size_t flags,
                                          PyObject* keywords, Py_ssize_t count) {
  const int is_method = ((Shortcut*)self)->is_domain_method;
  if (keywords || COUNT != count + is_method) return NULL;
  return !is_method ? Py_None : Py_IS_TYPE(args[0], TYPE(Domain)) ? args[0] : NULL;
}

static PyObject* empty_block(TaskKind kind) {
  PyTypeObject* type = kind == TASK_NESTED   ? TYPE(Task)
                       : kind == TASK_REGION ? TYPE(Region)
                       : kind == TASK_FRAME  ? TYPE(Frame)
                                             : TYPE(Event);
  PyObject* block = type->tp_alloc(type, 0);
  if (block) SLOT(block, Block, _kind) = PyLong_FromLong(kind);
  return block;
}

/* Creating and freeing a block costs as much as recording its task. A block keeps no state, so one
   that the program has dropped is as good as a new one. This needs the GIL. */
static inline PyObject* unused_block(TaskKind kind) {
  enum { KEPT = 8 };
  static PyObject* kept[TASK_EVENT + 1][KEPT];
  PyObject **slot = kept[kind], **last = slot + KEPT - 1;
  while (slot < last && *slot && Py_REFCNT(*slot) > 1) slot++;
  if (*slot && Py_REFCNT(*slot) == 1) return Py_NewRef(*slot);
  PyObject* block = empty_block(kind);
  /* If all are in use they are replaced in turn, since decorators keep their blocks for good. */
  static unsigned turn;
  if (*slot) slot = &kept[kind][turn++ % KEPT];
  if (block) Py_XSETREF(*slot, Py_NewRef(block));
  return block;
}

static PyObject* new_block(TaskKind kind, PyObject* name, PyObject* domain, PyObject* details) {
  PyObject* block = HAS_GIL ? unused_block(kind) : empty_block(kind);
  if (!block) return NULL;
  Py_XSETREF(SLOT(block, Block, _name), Py_NewRef(name));
  Py_XSETREF(SLOT(block, Block, _domain), Py_NewRef(domain));
  Py_XSETREF(SLOT(block, Block, _details), Py_NewRef(details));
  return block;
}

static inline uint64_t timestamp_of(const Arguments* given) {
  return given->timestamp == Py_None ? 0 : PyLong_AsUnsignedLongLongMask(given->timestamp);
}

SHORTCUT(make_block) {
  static const int takes[] = {[TASK_NESTED] = ID | PARENT | OVERLAPPED,
                              [TASK_REGION] = ID | PARENT,
                              [TASK_FRAME] = ID,
                              [TASK_EVENT] = 0};
  Arguments given;
  const int kind = KIND;
  if (!READ(OPTIONAL_FIRST | takes[kind]) || !(is_name(given.first) || given.first == Py_None) ||
      (kind == TASK_EVENT && keywords))
    return DEFER();
  const int has_details =
      keywords && !(given.id == Py_None && given.parent == Py_None && given.overlapped == Py_None);
  PyObject* details =
      has_details ? PyTuple_Pack(3, given.id, given.parent, given.overlapped) : Py_NewRef(Py_None);
  PyObject* block = details ? new_block(kind, given.first, given.domain, details) : NULL;
  Py_XDECREF(details);
  return block;
}

static __attribute__((noinline)) TaskHandle begin_call(const Arguments* given,
                                                       Beginning beginning) {
  const int nests = beginning.kind == TASK_NESTED;
  beginning.id = native_id(given->id, beginning.domain, nests);
  beginning.parent = native_id(given->parent, beginning.domain, 1);
  beginning.timestamp = timestamp_of(given);
  const Place place = find_place();
  shim.begin(&place, &beginning);
  return beginning.task;
}

static __attribute__((noinline)) SHORTCUT(begin_any_task) {
  Arguments given;
  if (!READ(FIRST | ID | PARENT | TIMESTAMP) || !is_name(given.first)) return DEFER();
  if (!listening) Py_RETURN_NONE;
  IttString* name;
  IttDomain* domain;
  const int sends = resolve(given.first, given.domain, &name, &domain);
  if (sends < 0) return NULL;
  const PyThreadState* thread = look_around();
  const int is_plain =
      view.is_plain && given.id == Py_None && given.parent == Py_None && given.timestamp == Py_None;
  if (!is_plain || !shim.begin_plain(domain, name, 0, (uintptr_t)thread->context)) {
    const Arguments all = given;
    begin_call(&all, (Beginning){.kind = TASK_NESTED,
                                 .flags = BEGIN_MAY_OVERLAP | (sends ? BEGIN_SEND : 0),
                                 .domain = domain,
                                 .name = name});
  }
  Py_RETURN_NONE;
}

SHORTCUT(task_begin) {
  PyObject* domain = plain_call_domain(self, args, flags, keywords, 1);
  PyObject* name = domain ? args[COUNT - 1] : NULL;
  if (name && (listening ? *listening && begin_at_once(name, domain, 0) : is_name(name)))
    Py_RETURN_NONE;
  return begin_any_task(self, args, flags, keywords);
}

static __attribute__((noinline)) SHORTCUT(end_any_task) {
  Arguments given;
  if (!READ(TIMESTAMP)) return DEFER();
  if (!listening) Py_RETURN_NONE;
  IttDomain* domain;
  if (resolve_domain(given.domain, &domain) < 0) return NULL;
  look_around();
  shim.end_innermost(view.greenlet, domain, NULL, timestamp_of(&given));
  Py_RETURN_NONE;
}

SHORTCUT(task_end) {
  PyObject* domain = plain_call_domain(self, args, flags, keywords, 0);
  if (domain && !listening) Py_RETURN_NONE;
  IttDomain* handle;
  if (domain && recall_domain(domain, &handle) >= 0 && shim.end_plain(0, handle)) Py_RETURN_NONE;
  return end_any_task(self, args, flags, keywords);
}

static PyObject* generated_id(void) {
  static ATOMIC uint64_t made_without_shim;
  const int has_shim = listening != NULL;
  const uint64_t parts[] = {has_shim ? PYITTBIND_GENERATED_ID : (uintptr_t)&made_without_shim,
                            has_shim ? shim.generate_id() : ++made_without_shim, 0};
  PyObject* id = TYPE(Id)->tp_alloc(TYPE(Id), 3);
  for (int index = 0; id && index < 3; index++) {
    PyTuple_SET_ITEM(id, index, PyLong_FromUnsignedLongLong(parts[index]));
    if (!PyTuple_GET_ITEM(id, index)) Py_CLEAR(id);
  }
#if PY_VERSION_HEX >= 0x030E0000
  if (id) ((PyTupleObject*)id)->ob_hash = -1;
#endif
  return id;
}

SHORTCUT(span_begin) {
  static const int takes[] = {[TASK_OVERLAPPED] = FIRST | ID | PARENT | TIMESTAMP,
                              [TASK_REGION] = FIRST | ID | PARENT,
                              [TASK_FRAME] = OPTIONAL_FIRST | ID};
  Arguments given;
  const int kind = KIND;
  if (!READ(takes[kind]) ||
      !(is_name(given.first) || (kind == TASK_FRAME && given.first == Py_None)))
    return DEFER();
  const IttId chosen = native_id(given.id, NULL, 0);
  if (PyTuple_Check(given.id) && !chosen.d1 && !chosen.d2) return DEFER();
  IttString* name = NULL;
  IttDomain* domain = NULL;
  const int is_attached = listening != NULL;
  const int sends = is_attached ? resolve(given.first, given.domain, &name, &domain) : 0;
  if (sends < 0) return NULL;

  PyTypeObject* type = kind == TASK_OVERLAPPED ? TYPE(OverlappedTask) : TYPE(Span);
  PyObject* span = type->tp_alloc(type, 0);
  if (!span) return NULL;
  given.id = SLOT(span, Span, id) = given.id == Py_None ? generated_id() : Py_NewRef(given.id);
  const Beginning beginning = {.kind = kind,
                               .flags = BEGIN_BY_ID | (sends ? BEGIN_SEND : 0),
                               .domain = domain,
                               .name = name};
  const TaskHandle task = given.id && is_attached ? begin_call(&given, beginning) : 0;
  if (!given.id || !(SLOT(span, Span, _task) = PyLong_FromUnsignedLongLong(task))) Py_CLEAR(span);
  return span;
}

static inline int is_span(PyObject* object) {
  return PyObject_TypeCheck(object, TYPE(Span)) && SLOT(object, Span, _task);
}

static inline TaskHandle task_of_span(PyObject* span) {
  return PyLong_AsUnsignedLongLongMask(SLOT(span, Span, _task));
}

SHORTCUT(span_end) {
  if (COUNT != 1 || keywords || !is_span(args[0])) return DEFER();
  if (listening) shim.end(task_of_span(args[0]), NULL, 0);
  Py_RETURN_NONE;
}

SHORTCUT(end_by_id) {
  static const int takes[] = {
      [TASK_OVERLAPPED] = FIRST | TIMESTAMP, [TASK_REGION] = FIRST, [TASK_FRAME] = ID};
  Arguments given;
  if (!READ(takes[KIND]) || (KIND != TASK_FRAME && !is_id(given.id = given.first))) return DEFER();
  if (!listening) Py_RETURN_NONE;
  IttDomain* domain;
  if (resolve_domain(given.domain, &domain) < 0) return NULL;
  shim.end_by_id(KIND, domain, native_id(given.id, domain, 0), NULL, timestamp_of(&given));
  Py_RETURN_NONE;
}

SHORTCUT(marker) {
  Arguments given;
  if (!READ(FIRST | ID | TIMESTAMP) || !is_name(given.first)) return DEFER();
  if (!listening) Py_RETURN_NONE;
  IttString* name;
  IttDomain* domain;
  if (resolve(given.first, given.domain, &name, &domain) < 0) return NULL;
  const IttId id = native_id(given.id, domain, 1);
  if (name) shim.marker(domain, NULL, timestamp_of(&given), id, name, ITT_SCOPE_THREAD);
  Py_RETURN_NONE;
}

/* A value that needs no Python to pack: a float, an integer of 64 bits, or ordinary text. */
typedef struct Packed {
  int type;
  size_t count, size;
  const char* data;
  union {
    long long integer;
    double real;
  } number;
} Packed;

static inline int pack(PyObject* value, Packed* packed) {
  int overflow = 0;
  packed->count = 1, packed->size = sizeof packed->number;
  packed->data = (const char*)&packed->number;
  if (PyLong_CheckExact(value) || PyBool_Check(value)) {
    packed->type = ITT_TYPE_S64;
    packed->number.integer = PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow;
  }
  if (PyFloat_CheckExact(value)) {
    packed->type = ITT_TYPE_DOUBLE;
    packed->number.real = PyFloat_AS_DOUBLE(value);
    return 1;
  }
  Py_ssize_t size;
  if (!PyUnicode_CheckExact(value)) return 0;
  if (!(packed->data = PyUnicode_AsUTF8AndSize(value, &size))) return PyErr_Clear(), 0;
  packed->type = SHIM_TYPE_TEXT, packed->count = packed->size = size;
  return strlen(packed->data) == packed->size;
}

SHORTCUT(annotate) {
  enum { MOST_VALUES = 16 };
  Packed values[MOST_VALUES];
  IttString* keys[MOST_VALUES];
  const Py_ssize_t count = keywords ? PyTuple_GET_SIZE(keywords) : 0;
  const int is_method = KIND != OF_CURRENT_TASK;
  /* Another's collector may want the values in words, which Python writes. */
  if (COUNT != is_method || count > MOST_VALUES || (listening && !collector_is_ours) ||
      (KIND == OF_SPAN && !is_span(args[0])))
    return DEFER();
  for (Py_ssize_t index = 0; index < count; index++)
    if (!PyUnicode_CheckExact(PyTuple_GET_ITEM(keywords, index)) ||
        !pack(args[is_method + index], &values[index]))
      return DEFER();
  if (!listening || !*listening) Py_RETURN_NONE;
  for (Py_ssize_t index = 0; index < count; index++)
    if (resolve_name(PyTuple_GET_ITEM(keywords, index), &keys[index]) < 0) return NULL;

  TaskHandle task = KIND == OF_SPAN ? task_of_span(args[0]) : 0;
  if (KIND != OF_SPAN) {
    const Place place = find_place();
    task = is_method ? shim.find_owned(&place, (uintptr_t)args[0], 0) : shim.find_current(&place);
    if (!task && !is_method) return DEFER();
  }
  for (Py_ssize_t index = 0; index < count; index++) {
    const Packed* value = &values[index];
    shim.annotate(task, keys[index], value->type, value->count, value->data, value->size);
  }
  Py_RETURN_NONE;
}
