/* A program that wanders up and down real stacks, and a generational collector for it. Every frame
 * holds references whose right values are known without the walker, and checks them whenever it
 * runs. Addresses are made up: nothing reads an object. */
#ifndef TESTS_DEOPT_CHURN_H
#define TESTS_DEOPT_CHURN_H

#include "tests/roots/support/workers.h"

typedef enum churn_move {
    CHURN_RETURN,
    CHURN_CALL,
    CHURN_CALL_SHARING, /* a function whose body shares its slots */
    CHURN_ACT,          /* calls `act`, in C */
} churn_move;

typedef struct churn_state {
    churn_move (*choose)(uint32_t depth); /* for a compiled frame, from 1 on its stack */
    void (*act)(void);
    uint32_t gap;
    uint32_t young_percent;    /* of the references that a frame takes when it runs */
    uint32_t survival_percent; /* of young objects, that stay young in a minor collection */
    uint64_t frames_scanned, fibers_scanned; /* by the last collection */
} churn_state;

extern churn_state churn;

/* A reference, and the object that it is meant to refer to. */
typedef struct churn_reference {
    rw_word word;
    uint32_t object;
} churn_reference;

/* A compiled frame, from its stack pointer up. */
typedef struct churn_frame {
    churn_reference slot, reg;
    rw_word derived, target, goes_on, depth, saved_register;
} churn_frame;

TCase *add_churn_case(Suite *suite, const char *name);

void churn_assign(churn_reference *reference, bool is_young);
void churn_check(const churn_reference *reference);

const void *churn_code(void);
void churn_enter(void);
void churn_collect(bool is_minor);

/* A run of an interpreter, whose frames have one slot. */
typedef struct churn_run {
    rw_interpreter_record record;
    churn_reference *frames;
    uint32_t count;
} churn_run;

void churn_open_run(churn_run *run, churn_reference *frames, bool has_barrier);
void churn_push(churn_run *run);
void churn_pop(churn_run *run);
/* Pops what is left. */
void churn_close_run(churn_run *run);

#endif
