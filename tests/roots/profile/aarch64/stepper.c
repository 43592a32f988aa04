/* This file single-steps a thread on AArch64. There is no trap flag, so it plants a brk wherever
 * the next instruction may be. Between the planting and the trap it must call nothing, since the
 * brk may be in that. */
#include "tests/roots/profile/support/stepper.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define BRK 0xd4200000U

static struct {
    uint32_t *at, was;
} planted[2];

static inline __attribute__((always_inline)) void write_code(uint32_t *at, uint32_t instruction)
{
    *at = instruction;
    __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish; isb" : : "r"(at) : "memory");
}

static bool is_indirect(uint32_t instruction)
{
    return instruction >> 25 == 0x6b;
}

static uintptr_t unsigned_address(uintptr_t address)
{
    return address & ((UINT64_C(1) << 48) - 1);
}

instruction_facts stepper_arrive(ucontext_t *context)
{
    for (size_t i = 2; i-- > 0; planted[i].at = NULL)
        if (planted[i].at)
            write_code(planted[i].at, planted[i].was);
    const mcontext_t *machine = &context->uc_mcontext;
    uint32_t instruction = *(const uint32_t *)machine->pc;
    uint32_t indirect_kind = is_indirect(instruction) ? instruction >> 21 & 3 : 0;
    return (instruction_facts){
        .pc = machine->pc,
        .sp = machine->sp,
        .return_address = machine->regs[30],
        .call_sp = machine->sp,
        .is_call = instruction >> 26 == 0x25 || indirect_kind == 1,
        .is_return = indirect_kind == 2,
    };
}

static uintptr_t relative(uintptr_t pc, uint32_t instruction, unsigned low, unsigned width)
{
    int32_t words = (int32_t)(instruction << (32 - low - width)) >> (32 - width);
    return pc + (uintptr_t)(4 * (intptr_t)words);
}

/* Where it goes if it branches. */
static uintptr_t target_of(const mcontext_t *machine, bool *may_go_on)
{
    uint32_t instruction = *(const uint32_t *)machine->pc, source = instruction >> 5 & 31;
    *may_go_on = false;
    if (is_indirect(instruction)) /* retaa and retab name no register */
        return unsigned_address(machine->regs[source == 31 ? 30 : source]);
    if ((instruction >> 26 & 0x1f) == 0x05) /* b, bl */
        return relative(machine->pc, instruction, 0, 26);
    *may_go_on = true;
    if (instruction >> 24 == 0x54 || (instruction >> 25 & 0x3f) == 0x1a) /* b.cond, cbz */
        return relative(machine->pc, instruction, 5, 19);
    if ((instruction >> 25 & 0x3f) == 0x1b) /* tbz */
        return relative(machine->pc, instruction, 5, 14);
    return machine->pc + 4;
}

/* Each time, since the page may have been mapped anew. */
static void unprotect(uintptr_t address)
{
    uintptr_t size = getauxval(AT_PAGESZ);
    if (mprotect((void *)(address & -size), size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        abort();
}

void stepper_continue(ucontext_t *context)
{
    bool may_go_on;
    uintptr_t next[] = {target_of(&context->uc_mcontext, &may_go_on), context->uc_mcontext.pc + 4};
    size_t count = may_go_on && next[0] != next[1] ? 2 : 1;
    for (size_t i = 0; i < count; i++)
        unprotect(next[i]);
    for (size_t i = 0; i < count; i++) {
        planted[i].at = (uint32_t *)next[i];
        planted[i].was = *planted[i].at;
        write_code(planted[i].at, BRK);
    }
}
