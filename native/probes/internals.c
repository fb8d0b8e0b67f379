#define Py_BUILD_CORE_MODULE
#include <Python.h>
/* Python.h must come first. */
#include <frameobject.h>
#include <internal/pycore_gil.h>
#include <opcode.h>

#include "internals.h"

#if PY_VERSION_HEX < 0x030B0000

const size_t frame_size = offsetof(PyFrameObject, f_blockstack);
_Static_assert(offsetof(PyFrameObject, f_blockstack) <= LARGEST_FRAME, "");

FrameFacts decode_frame(const void* copy) {
  PyFrameObject frame;
  memcpy(&frame, copy, frame_size);
  const int is_running = frame.f_state == FRAME_EXECUTING || frame.f_state == FRAME_UNWINDING ||
                         frame.f_state == FRAME_CREATED;
  const int is_frame = frame.ob_base.ob_base.ob_type == &PyFrame_Type;
  return (FrameFacts){!is_frame    ? FRAME_IS_NONE
                      : is_running ? FRAME_CALLS
                                   : FRAME_HAS_ENDED,
                      (uintptr_t)frame.f_back, (uintptr_t)frame.f_code,
                      frame.f_lasti < 0 ? 0 : 2 * (uintptr_t)frame.f_lasti, 0};
}

#else

#if PY_VERSION_HEX < 0x030E0000
#include <internal/pycore_frame.h>
#else
#include <internal/pycore_interpframe_structs.h>
#endif

const size_t frame_size = offsetof(_PyInterpreterFrame, localsplus);
_Static_assert(offsetof(_PyInterpreterFrame, localsplus) <= LARGEST_FRAME, "");

FrameFacts decode_frame(const void* copy) {
  _PyInterpreterFrame frame;
  memcpy(&frame, copy, frame_size);
  FrameFacts facts = {.previous = (uintptr_t)frame.previous};
#if PY_VERSION_HEX < 0x030D0000
  facts.code = (uintptr_t)frame.f_code;
  facts.instruction = (uintptr_t)frame.prev_instr;
#else
  /* From 3.14 on, the pointer's two lowest bits say how its references are counted. */
  memcpy(&facts.code, &frame.f_executable, sizeof facts.code);
  facts.code &= ~(uintptr_t)3;
  facts.instruction = (uintptr_t)frame.instr_ptr;
#endif
#ifdef Py_GIL_DISABLED
  facts.bytecode_copy = frame.tlbc_index;
#endif
  /* The owners after these three are the interpreter itself and the C stack. */
  const unsigned char owner = frame.owner;
  facts.kind = owner > FRAME_OWNED_BY_FRAME_OBJECT + 2 ? FRAME_IS_NONE
               : owner > FRAME_OWNED_BY_FRAME_OBJECT   ? FRAME_ENTERS
               : !facts.code                           ? FRAME_HAS_ENDED
               : owner == FRAME_OWNED_BY_GENERATOR     ? FRAME_RESUMES
                                                       : FRAME_CALLS;
  return facts;
}

#endif

int is_return_opcode(uint8_t opcode) {
  static const uint8_t returns[] = {
      RETURN_VALUE,
#ifdef RETURN_GENERATOR
      RETURN_GENERATOR,
#endif
#ifdef RETURN_CONST
      RETURN_CONST,
      INSTRUMENTED_RETURN_CONST,
#endif
#ifdef INSTRUMENTED_RETURN_VALUE
      INSTRUMENTED_RETURN_VALUE,
#endif
  };
  return memchr(returns, opcode, sizeof returns) != NULL;
}

/* The main interpreter's GIL lies in this struct, which is far smaller than the bound. */
PyAPI_DATA(char) runtime_state[] __asm__("_PyRuntime");
enum { RUNTIME_BOUND = 2 << 20 };

static int is_in_runtime(const void* condition, const void* mutex) {
  return (uintptr_t)condition - (uintptr_t)runtime_state < RUNTIME_BOUND &&
         mutex == (const char*)condition + sizeof(pthread_cond_t);
}

GilFacts gil_of_wait(const pthread_cond_t* condition, const pthread_mutex_t* mutex) {
  typedef struct _gil_runtime_state Gil;
  _Static_assert(offsetof(Gil, mutex) == offsetof(Gil, cond) + sizeof(pthread_cond_t), "");
  GilFacts facts = {is_in_runtime(condition, mutex), 0, 0};
  if (!facts.is_gil) return facts;
  /* The caller holds the GIL's mutex, so neither field can change. */
  const Gil* gil = (const Gil*)((const char*)condition - offsetof(Gil, cond));
  memcpy(&facts.is_locked, &gil->locked, sizeof facts.is_locked);
  memcpy(&facts.holder, &gil->last_holder, sizeof facts.holder);
  return facts;
}

int is_wait_for_switch(const pthread_cond_t* condition, const pthread_mutex_t* mutex) {
  return is_in_runtime(condition, mutex);
}
