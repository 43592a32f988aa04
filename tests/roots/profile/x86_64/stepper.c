/* This file single-steps a thread on x86-64, by the trap flag. */
#include "tests/roots/profile/support/stepper.h"

enum { TRAP_FLAG = 0x100 };

instruction_facts stepper_arrive(ucontext_t *context)
{
    enum { CALL = 0xe8, INDIRECT = 0xff, DO_CALL = 2, RET = 0xc3, REX = 0x40 };
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_EFL] &= ~TRAP_FLAG;
    const uint8_t *at = (const uint8_t *)registers[REG_RIP];
    while ((*at & 0xf0) == REX || *at == 0x66 || *at == 0x67 || *at == 0x3e || (*at | 1) == 0xf3)
        at++;
    uintptr_t top = 0;
    /* Not in C: the word may be one that a sanitizer guards. */
    __asm__("mov (%1), %0" : "=r"(top) : "r"(registers[REG_RSP]) : "memory");
    return (instruction_facts){
        .pc = (uintptr_t)registers[REG_RIP],
        .sp = (uintptr_t)registers[REG_RSP],
        .return_address = top,
        .call_sp = (uintptr_t)registers[REG_RSP] + sizeof top,
        .is_call = *at == CALL || (*at == INDIRECT && (at[1] >> 3 & 7) == DO_CALL),
        .is_return = *at == RET,
    };
}

void stepper_continue(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}
