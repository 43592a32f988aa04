/* This file has the parts of the assembler that are the same on every processor. */
#include "tests/machine/code.h"

#include <err.h>
#include <string.h>
#include <sys/mman.h>

void code_open(code_buffer *code, size_t capacity)
{
    uint8_t *start =
        mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        err(1, "no memory for code");
    *code = (code_buffer){start, start, start + capacity};
}

void code_seal(const code_buffer *code)
{
    if (mprotect(code->start, (size_t)(code->end - code->start), PROT_READ | PROT_EXEC) != 0)
        err(1, "cannot make code executable");
    __builtin___clear_cache((char *)code->start, (char *)code->here);
}

void code_close(const code_buffer *code)
{
    munmap(code->start, (size_t)(code->end - code->start));
}

void emit_bytes(code_buffer *code, uint64_t bytes, size_t count)
{
    if (count > (size_t)(code->end - code->here))
        errx(1, "the code buffer is full");
    memcpy(code->here, &bytes, count);
    code->here += count;
}

void emit_stub_call(code_buffer *code, void (*stub)(void), const void *target, uint32_t stack_words)
{
    emit_constant(code, machine.target, (uintptr_t)target);
    emit_constant(code, machine.count, stack_words);
    emit_call(code, (const void *)stub);
}

void emit_exit(code_buffer *code, const void *function, uint32_t stack_words)
{
    emit_stub_call(code, rw_exit_stub, function, stack_words);
}

void emit_report(code_buffer *code, rw_register reg, rw_word *address)
{
    emit_constant(code, machine.target, (uintptr_t)address);
    emit_store(code, reg, machine.target, 0);
}
