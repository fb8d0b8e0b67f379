/* `Counter.set`, and the methods that add to a counter. */
#include "calls.h"
#include "handles.h"

static inline int is_in_range(long type, long long value) {
  static const struct {
    long long lowest, highest;
  } ranges[] = {[ITT_TYPE_U64] = {0, INT64_MAX},  [ITT_TYPE_S64] = {INT64_MIN, INT64_MAX},
                [ITT_TYPE_U32] = {0, UINT32_MAX}, [ITT_TYPE_S32] = {INT32_MIN, INT32_MAX},
                [ITT_TYPE_U16] = {0, UINT16_MAX}, [ITT_TYPE_S16] = {INT16_MIN, INT16_MAX}};
  return ranges[type].lowest <= value && value <= ranges[type].highest;
}

static inline int is_counter(PyObject* object) {
  return PyObject_TypeCheck(object, TYPE(Counter)) && SLOT(object, Counter, _address);
}

/* The type of a counter that takes only integers, or else 0. */
static inline long integer_type(PyObject* counter) {
  const long type = PyLong_AsLong(SLOT(counter, Counter, _code));
  return type < ITT_TYPE_FLOAT ? type : 0;
}

SHORTCUT(count) {
  if (keywords || COUNT > 2 || COUNT < (KIND == SETS ? 2 : 1) || !is_counter(args[0]))
    return DEFER();
  PyObject* counter = args[0];
  int how = KIND == SETS ? 0 : COUNT_ADDS;
  long long whole = 1;
  double real = 0;
  if (COUNT == 2 && PyLong_CheckExact(args[1])) {
    int overflow;
    whole = PyLong_AsLongLongAndOverflow(args[1], &overflow);
    const int is_typed = KIND == SETS && SLOT(counter, Counter, _code) != Py_None;
    if (overflow || whole == INT64_MIN ||
        (is_typed && integer_type(counter) && !is_in_range(integer_type(counter), whole)))
      return DEFER();
  } else if (COUNT == 2) {
    const int is_typed = SLOT(counter, Counter, _code) != Py_None;
    if (!PyFloat_CheckExact(args[1]) || (is_typed && integer_type(counter))) return DEFER();
    real = PyFloat_AS_DOUBLE(args[1]);
    how |= COUNT_IS_REAL;
  }
  if (!listening) Py_RETURN_NONE;

  /* Python sets this up at the counter's first use. */
  PyObject* address = SLOT(counter, Counter, _address);
  SharedCounter* shared;
  if (!PyBytes_CheckExact(address) || PyBytes_GET_SIZE(address) != sizeof shared) return DEFER();
  memcpy(&shared, PyBytes_AS_STRING(address), sizeof shared);
  IttDomain* domain;
  const int enabled = resolve_domain(SLOT(counter, Counter, _domain), &domain);
  if (enabled < 0 || (enabled && introduce() < 0)) return NULL;
  if (enabled) how |= COUNT_ENABLED;
  if (SLOT(counter, Counter, _v3) == Py_True) how |= COUNT_V3;
  if (KIND == SUBTRACTS) whole = -whole, real = -real;
  shim.count(shared, how, whole < 0 ? -1 : 0, (uint64_t)whole, real, NULL);
  Py_RETURN_NONE;
}
