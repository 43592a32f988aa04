/* A stepper has SIGTRAP raised before every instruction. Each processor has its own. */
#ifndef TESTS_ROOTS_PROFILE_SUPPORT_STEPPER_H
#define TESTS_ROOTS_PROFILE_SUPPORT_STEPPER_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct instruction_facts {
    uintptr_t pc, sp;
    uintptr_t return_address; /* if the instruction before was a call */
    uintptr_t call_sp;        /* and the stack pointer before that call */
    bool is_call, is_return;
} instruction_facts;

/* First in the handler: undoes what made the trap. */
instruction_facts stepper_arrive(ucontext_t *context);
/* Last in the handler: has it called again after one instruction. */
void stepper_continue(ucontext_t *context);

#endif
