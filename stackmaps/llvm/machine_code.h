/* Reads a function's instructions, for the few facts that neither the stack maps nor .eh_frame
 * give. x86_64.c and aarch64.c implement this interface. Safe on any bytes: code that cannot be
 * read counts as zeros, which match none of the instructions that are looked for. */
#pragma once

#include "arch/arch.h"
#include "base/bytes.h"

#include <elf.h>

/* A source of code, with a cache. `fetch` returns some of the bytes from `address` on, which last
 * until its next call, or no bytes if there is no code there. `fetch` may be NULL. `start` and
 * `piece` begin as zeros. */
typedef struct rw_machine_code {
    rw_bytes (*fetch)(void *context, uint64_t address);
    void *context;
    uint64_t start;
    rw_bytes piece; /* the code at `start`, as last fetched */
} rw_machine_code;

static inline bool rw_has_code(rw_machine_code *code, uint64_t address)
{
    if (address - code->start >= code->piece.left && code->fetch) {
        code->piece = code->fetch(code->context, address);
        code->start = address;
    }
    return address - code->start < code->piece.left;
}

/* `size` is 1 to 8 bytes, which are little-endian. */
static inline uint64_t rw_read_code(rw_machine_code *code, uint64_t address, uint32_t size)
{
    if (rw_has_code(code, address) && code->piece.left - (address - code->start) >= size)
        return rw_load_unsigned(code->piece.at + (address - code->start), size);
    uint64_t value = 0;
    for (uint32_t i = 0; i < size && rw_has_code(code, address + i); i++)
        value |= (uint64_t)code->piece.at[address + i - code->start] << 8 * i;
    return value;
}

typedef struct rw_prologue {
    bool tags_frame_pointer; /* the prologue sets bit 60 of the saved frame pointer */
    bool signs_with_pc;
    /* SVE locals, whose size is not known, lie between the saved registers and the other locals.
     * This flag is not set for a realigned frame, in which none of LLVM's offsets crosses them. */
    bool has_scalable_area;
    uint64_t local_size; /* of those other locals, if the frame has a base pointer */
} rw_prologue;

/* The questions that are asked of each processor's instructions. */
typedef struct rw_decoder {
    /* The prologue lies somewhere from `start` up to `end`. */
    rw_prologue (*read_prologue)(rw_machine_code *code, uint64_t start, uint64_t end);
    /* Returns false only if `address` follows neither a call, nor padding that a host may turn into
     * one. */
    bool (*may_follow_call)(rw_machine_code *code, uint64_t address);
    /* The target of the direct call that ends at `address`, or 0. */
    uint64_t (*callee)(rw_machine_code *code, uint64_t address);
} rw_decoder;

extern const rw_decoder rw_x86_64_decoder, rw_aarch64_decoder;

_Static_assert(RW_ARCH_MACHINE == EM_X86_64 || RW_ARCH_MACHINE == EM_AARCH64,
               "librootwalk-llvm does not know this processor: see docs/porting.md");

static inline const rw_decoder *rw_native_decoder(void)
{
    return RW_ARCH_MACHINE == EM_X86_64 ? &rw_x86_64_decoder : &rw_aarch64_decoder;
}

/* The size of the x86-64 instruction at `address`, or 0 if there is no code there. */
uint32_t rw_x86_64_length(rw_machine_code *code, uint64_t address);

/* Tracks the stack pointer through an x86-64 function. It begins as zeros, except that `at` is the
 * function's address. */
typedef struct rw_stack_trace {
    uint64_t at;
    uint64_t alignment; /* to which the prologue has realigned the frame, or 0 */
    bool has_locals;    /* the prologue has made room for the locals */
    bool has_pushed;    /* anything, since the realignment */
    bool sets_base_pointer, grows;
    int64_t argument_size; /* how far the stack pointer now is below the locals */
} rw_stack_trace;

/* Advances the trace through the instructions that begin before `end`. */
void rw_x86_64_trace(rw_machine_code *code, rw_stack_trace *trace, uint64_t end);
