/* The part of os.h that reads and writes Linux's signal contexts on x86-64. */
#include "arch/arch.h"
#include "os/os.h"

#include <signal.h>
#include <ucontext.h>

static const uint8_t context_index[RW_ARCH_GENERALS] = {
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
};

uintptr_t rw_os_read_context(const void *ucontext, rw_exit_record *record)
{
    const greg_t *registers = ((const ucontext_t *)ucontext)->uc_mcontext.gregs;
    for (size_t i = 0; i < RW_ARCH_GENERALS; i++)
        record->registers[i] = (rw_word)registers[context_index[i]];
    record->saved = rw_bit(RW_ARCH_GENERALS) - 1 - rw_bit(RW_RSP);
    record->sp = record->registers[RW_RSP];
    return (uintptr_t)registers[REG_RIP];
}

void rw_os_read_floats(const void *ucontext, rw_exit_record *record)
{
    fpregset_t floats = ((const ucontext_t *)ucontext)->uc_mcontext.fpregs;
    for (uint32_t i = 0; floats && i < RW_ARCH_FLOATS; i++) {
        memcpy(&record->registers[RW_RECORD_FIRST_FLOAT + i], &floats->_xmm[i], sizeof(rw_word));
        record->saved |= rw_bit(RW_RECORD_FIRST_FLOAT + i);
    }
}

void rw_os_write_context(void *ucontext, const rw_exit_record *record)
{
    greg_t *registers = ((ucontext_t *)ucontext)->uc_mcontext.gregs;
    for (size_t i = 0; i < RW_ARCH_GENERALS; i++)
        registers[context_index[i]] = (greg_t)record->registers[i];
}
