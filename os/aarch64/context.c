/* The part of os.h that reads and writes Linux's signal contexts on AArch64. */
#include "arch/arch.h"
#include "os/os.h"

#include <signal.h>
#include <ucontext.h>

uintptr_t rw_os_read_context(const void *ucontext, rw_exit_record *record)
{
    const mcontext_t *context = &((const ucontext_t *)ucontext)->uc_mcontext;
    memcpy(record->registers, context->regs, sizeof context->regs);
    record->saved = rw_bit(RW_XSP) - 1;
    record->sp = context->sp;
    return context->pc;
}

/* The kernel puts the float registers first in the context's reserved area. */
void rw_os_read_floats(const void *ucontext, rw_exit_record *record)
{
    const struct fpsimd_context *floats =
        (const struct fpsimd_context *)((const ucontext_t *)ucontext)->uc_mcontext.__reserved;
    for (uint32_t i = 0; floats->head.magic == FPSIMD_MAGIC && i < RW_ARCH_FLOATS; i++) {
        record->registers[RW_RECORD_FIRST_FLOAT + i] = (rw_word)floats->vregs[i];
        record->saved |= rw_bit(RW_RECORD_FIRST_FLOAT + i);
    }
}

void rw_os_write_context(void *ucontext, const rw_exit_record *record)
{
    mcontext_t *context = &((ucontext_t *)ucontext)->uc_mcontext;
    memcpy(context->regs, record->registers, sizeof context->regs);
}
