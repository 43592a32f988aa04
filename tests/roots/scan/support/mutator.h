/* The mutator is a program that calls and returns on real stacks as a test chooses, with a
 * generational collector. Every frame holds references whose right values are known without the
 * walker, and checks them whenever it runs. Addresses are made up, and nothing reads an object,
 * unless the test opens the real collector of generations.h. */
#ifndef TESTS_ROOTS_SCAN_SUPPORT_MUTATOR_H
#define TESTS_ROOTS_SCAN_SUPPORT_MUTATOR_H

#include "tests/support/workers.h"

typedef enum mutator_move {
    MOVE_RETURN,
    MOVE_CALL,
    MOVE_CALL_SHARING, /* a function whose body shares its slots */
    MOVE_ACT,          /* calls `act`, in C */
} mutator_move;

typedef struct mutator_state {
    mutator_move (*choose)(uint32_t depth); /* for a compiled frame, from 1 on its stack */
    void (*act)(void);
    uint32_t gap;
    uint32_t young_percent;    /* of the references that a frame takes when it runs */
    uint32_t survival_percent; /* of young objects, that stay young in a minor collection */
    uint64_t frames_scanned, fibers_scanned; /* by the last collection */
} mutator_state;

extern mutator_state mutator;

/* A reference, and the object that it is meant to refer to. */
typedef struct checked_reference {
    rw_word word;
    uint32_t object;
} checked_reference;

/* A compiled frame, from its stack pointer up. */
typedef struct mutator_frame {
    checked_reference slot, reg;
    rw_word derived, target, goes_on, depth, saved_register;
} mutator_frame;

TCase *add_mutator_case(Suite *suite, const char *name);

void assign_reference(checked_reference *reference, bool is_young);
void check_reference(const checked_reference *reference);

const void *mutator_code(void);
void enter_mutator(void);
void collect_generations(bool is_minor);

/* A run of an interpreter, whose frames have one slot. */
typedef struct interpreter_run {
    rw_interpreter_record record;
    checked_reference *frames;
    uint32_t count;
} interpreter_run;

void open_run(interpreter_run *run, checked_reference *frames, bool has_barrier);
void push_frame(interpreter_run *run);
void pop_frame(interpreter_run *run);
/* Pops what is left. */
void close_run(interpreter_run *run);

#endif
