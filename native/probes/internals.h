/* Reads CPython's internal structs, whose headers are not fit for C++. */
#ifndef PYITTBIND_PROBES_INTERNALS_H
#define PYITTBIND_PROBES_INTERNALS_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { LARGEST_FRAME = 128 };
extern const size_t frame_size;

typedef struct FrameFacts {
  enum {
    FRAME_CALLS,     /* A function's. */
    FRAME_RESUMES,   /* A generator's or coroutine's. */
    FRAME_ENTERS,    /* It marks where C has called the interpreter, and has no code of its own. */
    FRAME_HAS_ENDED, /* Others that have ended show only by their instruction. */
    FRAME_IS_NONE
  } kind;
  uintptr_t previous, code;
  /* Its address or, in CPython 3.10, its offset. */
  uintptr_t instruction;
  /* Without a GIL each thread runs its own copy of the bytecode. This is the copy's number. */
  int32_t bytecode_copy;
} FrameFacts;

/* `copy` has `frame_size` bytes, which may be garbage. */
FrameFacts decode_frame(const void* copy);
int is_return_opcode(uint8_t opcode);

typedef struct GilFacts {
  int is_gil, is_locked;
  uintptr_t holder; /* The address of its thread state. */
} GilFacts;

/* For the arguments of a wait: until the GIL is free, or until another thread has taken it. */
GilFacts gil_of_wait(const pthread_cond_t* condition, const pthread_mutex_t* mutex);
int is_wait_for_switch(const pthread_cond_t* condition, const pthread_mutex_t* mutex);

#ifdef __cplusplus
}
#endif
#endif
