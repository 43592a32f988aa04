/* This header joins a chain's compiled code, the C that it calls, and its handlers. */
#ifndef TESTS_ROOTS_DEOPT_SUPPORT_CHAIN_CODE_H
#define TESTS_ROOTS_DEOPT_SUPPORT_CHAIN_CODE_H

#include "tests/roots/deopt/support/chain.h"

/* A frame's objects, counted from its first. The rest are for its registers. */
enum { IN_SLOT, IN_FIELD, IN_SCOPE, IN_REGISTERS, OBJECTS_PER_FRAME = 32, FIRST_RESULT = 900 };
enum { POISON = 0xdb };

static inline uint32_t object_of(const frame *in, uint32_t which)
{
    return 1 + OBJECTS_PER_FRAME * in->number + which;
}

/* Its callee must have been compiled. */
void compile_frame(frame *compiled);

static inline bool holds_reference(const frame *in, uint32_t register_index)
{
    return register_index % 2 == 0 && in->registers[register_index] < machine.first_float;
}

/* Gives the slots, and the registers to be loaded, their contents. */
void fill_frame(frame *filled, frame_words *words);
/* Runs what lies above the frame, and leaves the result in `returned`. */
void go_on(frame *from);
/* Checks the slots and the registers that were stored, logs, and sets the frame's own result. */
void check_frame(const frame *checked, frame_words *words, const char *event);

/* Whether it is the result of some frame, or of EXCEPTION. */
bool is_known(const rw_result *result);
/* Adds to the log. `in` may be NULL. */
void note(const char *event, const frame *in, const rw_result *result);

void on_deopt(rw_stack *stack, rw_deopt *deopt, rw_result *result);
void on_pop(rw_stack *stack, void *context, rw_result *result);

#endif
