/* AArch64 and AAPCS64. x16, x17, d16 and d17 are this file's own temporaries. Every frame signs its
 * return address and every entry is a landing pad, by hints that older processors ignore. */
#include "vm/jit/backend.h"

#include <err.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Number 31 is the stack pointer in an address or beside an immediate, and elsewhere zero. */
enum { X9 = 9, X10, X11, X16 = 16, X17, X28 = 28, XZR = 31, D16 = RW_V0 + 16, D17 };

const struct machine machine = {
    .stack_pointer = RW_XSP,
    .frame_pointer = RW_X29,
    .context = X28,
    .resolver = X9,
    .result = RW_X0,
    .first_float = RW_V0,
    .scratch = {X10, X11, X9},
    .caller_saved = {13, (const rw_register[]){12, 13, 14, 15, 8, 7, 6, 5, 4, 3, 2, 1, 0}},
    .callee_saved = {10, (const rw_register[]){19, 20, 21, 22, 23, 24, 25, 26, 27, RW_X29}},
    .signs_return_address = RW_KEY_A,
};

/* Instructions, with zeros for their operands. They do not fit in an enum. */
static const uint32_t ADD_IMMEDIATE = 0x91000000, SUB_IMMEDIATE = 0xd1000000, ADD = 0x8b000000,
                      ADD_EXTENDED = 0x8b206000, SUBS = 0xeb000000, ORR = 0xaa000000,
                      MSUB = 0x9b008000, CSINC = 0x9a800400, ADRP = 0x90000000;
static const uint32_t MOVN = 0x92800000, MOVZ = 0xd2800000, MOVK = 0xf2800000,
                      FMOV_TO_FLOAT = 0x9e670000, FMOV_FROM_FLOAT = 0x9e660000, FCMP = 0x1e602000,
                      MRS_THREAD_POINTER = 0xd53bd040;
static const uint32_t LDUR = 0xf8400000, LDUR32 = 0xb8400000, STUR = 0xf8000000,
                      STUR32 = 0xb8000000, STLR = 0xc89ffc00, PUSH_PAIR = 0xa9bf0000,
                      POP_PAIR = 0xa8c10000;
static const uint32_t B = 0x14000000, B_IF = 0x54000000, CBZ = 0xb4000000, CBNZ = 0xb5000000,
                      BR = 0xd61f0000, BLR = 0xd63f0000, RET = 0xd65f0000;
static const uint32_t NOP = 0xd503201f, BTI_C = 0xd503245f, PACIASP = 0xd503233f,
                      AUTIASP = 0xd50323bf;

/* The lowest bit inverts a condition. */
enum condition_code { EQ, NE, HS, LO, MI, LS = 9, LT = 11, LE = 13 };
enum { SIZE = sizeof(uint32_t), IMMEDIATE_BITS = 12, IMMEDIATE_LIMIT = 1 << IMMEDIATE_BITS };

static void put(struct assembler *out, uint32_t instruction)
{
    uint32_t *words = pool_grow(out->pool, out->bytes, out->size / SIZE, SIZE);
    words[out->size / SIZE] = instruction;
    out->bytes = (uint8_t *)words;
    out->size += SIZE;
}

static uint32_t with(uint32_t instruction, uint32_t d, uint32_t n, uint32_t m)
{
    return instruction | m % 32 << 16 | n % 32 << 5 | d % 32;
}

static bool fits(int64_t value, unsigned bits)
{
    return value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << (bits - 1);
}

static uint32_t field(int64_t value, unsigned bits, unsigned shift)
{
    return ((uint32_t)value & ((1U << bits) - 1)) << shift;
}

void asm_move(struct assembler *out, rw_register to, rw_register from)
{
    if (to >= RW_V0)
        put(out, with(FMOV_TO_FLOAT, to, from, 0));
    else if (from >= RW_V0)
        put(out, with(FMOV_FROM_FLOAT, to, from, 0));
    else if (to == RW_XSP || from == RW_XSP)
        asm_add(out, to, from, 0);
    else if (to != from)
        put(out, with(ORR, to, XZR, from));
}

/* The first instruction fills the other quarters with the sign. */
void asm_constant(struct assembler *out, rw_register to, rw_word constant)
{
    bool is_negative = (int64_t)constant < 0;
    rw_word differing = is_negative ? ~constant : constant;
    uint32_t first = differing ? (uint32_t)__builtin_ctzll(differing) / 16 : 0;
    put(out, (is_negative ? MOVN : MOVZ) | first << 21 |
                 field((int64_t)(differing >> 16 * first), 16, 5) | to);
    for (uint32_t i = first + 1; i < 4; i++)
        if ((uint16_t)(differing >> 16 * i))
            put(out, MOVK | i << 21 | field((int64_t)(constant >> 16 * i), 16, 5) | to);
}

/* `unscaled` is the form with nine signed bits. Its top two bits give the width. */
static void transfer(struct assembler *out, uint32_t unscaled, rw_register reg, rw_register base,
                     int32_t offset)
{
    enum { SCALED = 0x01000000, INDEXED = 0x00206800 };
    int32_t width = 1 << (unscaled >> 30);
    if (offset >= 0 && offset % width == 0 && offset / width < IMMEDIATE_LIMIT) {
        put(out, with(unscaled | SCALED, reg, base, 0) | field(offset / width, IMMEDIATE_BITS, 10));
    } else if (fits(offset, 9)) {
        put(out, with(unscaled, reg, base, 0) | field(offset, 9, 12));
    } else {
        asm_constant(out, X17, (rw_word)offset);
        put(out, with(unscaled | INDEXED, reg, base, X17));
    }
}

void asm_load(struct assembler *out, rw_register to, rw_register base, int32_t offset)
{
    transfer(out, LDUR, to, base, offset);
}

void asm_load32(struct assembler *out, rw_register to, rw_register base, int32_t offset)
{
    transfer(out, LDUR32, to, base, offset);
}

/* An executable's thread-locals lie at fixed distances from the thread pointer. */
void asm_load_local(struct assembler *out, rw_register to, const void *local)
{
    put(out, MRS_THREAD_POINTER | to);
    asm_load(out, to, to, (int32_t)((uintptr_t)local - (uintptr_t)__builtin_thread_pointer()));
}

void asm_store(struct assembler *out, rw_register base, int32_t offset, rw_register from)
{
    transfer(out, STUR, from, base, offset);
}

void asm_store32(struct assembler *out, rw_register base, int32_t offset, rw_register from)
{
    transfer(out, STUR32, from, base, offset);
}

void asm_store_release(struct assembler *out, rw_register address, rw_register from)
{
    put(out, with(STLR, from, address, 0));
}

/* Only its last instruction writes `to`, so the stack pointer moves in one step. */
void asm_add(struct assembler *out, rw_register to, rw_register from, int32_t amount)
{
    if (amount > -IMMEDIATE_LIMIT && amount < IMMEDIATE_LIMIT) {
        put(out, with(amount < 0 ? SUB_IMMEDIATE : ADD_IMMEDIATE, to, from, 0) |
                     field(abs(amount), IMMEDIATE_BITS, 10));
    } else {
        asm_constant(out, X17, (rw_word)amount);
        put(out, with(ADD_EXTENDED, to, from, X17));
    }
}

void asm_index(struct assembler *out, rw_register to, rw_register base, rw_register index)
{
    enum { TIMES_8 = 3 << 10 };
    put(out, with(ADD | TIMES_8, to, base, index));
}

static void set_if(struct assembler *out, rw_register to, uint32_t code)
{
    put(out, with(CSINC, to, XZR, XZR) | (code ^ 1) << 12);
}

void asm_operate(struct assembler *out, enum opcode op, rw_register to, rw_register left,
                 rw_register right)
{
    /* The instruction, or a comparison's condition. MI and LS are false for a NaN. */
    static const uint32_t codes[] = {
        [OP_ADD] = 0x8b000000,
        [OP_SUBTRACT] = 0xcb000000,
        [OP_MULTIPLY] = 0x9b007c00,
        [OP_DIVIDE] = 0x9ac00c00,
        [OP_AND] = 0x8a000000,
        [OP_OR] = 0xaa000000,
        [OP_XOR] = 0xca000000,
        [OP_SHIFT_LEFT] = 0x9ac02000,
        [OP_SHIFT_RIGHT] = 0x9ac02800,
        [OP_EQUAL] = EQ,
        [OP_UNEQUAL] = NE,
        [OP_LESS] = LT,
        [OP_AT_MOST] = LE,
        [OP_FLOAT_ADD] = 0x1e602800,
        [OP_FLOAT_SUBTRACT] = 0x1e603800,
        [OP_FLOAT_MULTIPLY] = 0x1e600800,
        [OP_FLOAT_DIVIDE] = 0x1e601800,
        [OP_FLOAT_EQUAL] = EQ,
        [OP_FLOAT_UNEQUAL] = NE,
        [OP_FLOAT_LESS] = MI,
        [OP_FLOAT_AT_MOST] = LS,
    };
    if (op >= OP_FLOAT_ADD) {
        asm_move(out, D16, left);
        asm_move(out, D17, right);
    }
    if (op >= OP_FLOAT_EQUAL) {
        put(out, with(FCMP, 0, D16, D17));
        set_if(out, to, codes[op]);
    } else if (op >= OP_FLOAT_ADD) {
        put(out, with(codes[op], D16, D16, D17));
        asm_move(out, to, D16);
    } else if (op >= OP_EQUAL) {
        put(out, with(SUBS, XZR, left, right));
        set_if(out, to, codes[op]);
    } else if (op == OP_REMAINDER) {
        put(out, with(codes[OP_DIVIDE], X16, left, right));
        put(out, with(MSUB, to, X16, right) | (uint32_t)left << 10);
    } else {
        put(out, with(codes[op], to, left, right));
    }
}

/* A branch reaches 1 MiB and a jump 128 MiB. In far code, a branch only skips a jump, which has
 * room to reach anywhere. */
enum { BRANCH_BITS = 19, JUMP_BITS = 26, FAR_JUMP_WORDS = 3 };

uint32_t asm_jump(struct assembler *out)
{
    put(out, B);
    uint32_t jump = out->size;
    for (int i = 1; out->is_far && i < FAR_JUMP_WORDS; i++)
        put(out, NOP);
    return jump;
}

uint32_t asm_branch(struct assembler *out, rw_register left, enum condition condition,
                    rw_register right)
{
    static const enum condition_code codes[] = {
        [IF_EQUAL] = EQ, [IF_UNEQUAL] = NE, [IF_BELOW] = LO, [IF_NOT_BELOW] = HS};
    uint32_t code = codes[condition] ^ out->is_far, branch = B_IF | code;
    if (right == ZERO && code <= NE)
        branch = (code == EQ ? CBZ : CBNZ) | left;
    else
        put(out, with(SUBS, XZR, left, right == ZERO ? XZR : right));
    put(out, branch | field(out->is_far ? 1 + FAR_JUMP_WORDS : 0, BRANCH_BITS, 5));
    return out->is_far ? asm_jump(out) : out->size;
}

/* The code will begin on a page. Unlike `br`, `ret` needs no landing pad. */
static void aim_anywhere(uint32_t *words, uint32_t from, uint32_t target)
{
    int64_t pages = (int64_t)(target >> IMMEDIATE_BITS) - (from >> IMMEDIATE_BITS);
    words[0] = ADRP | field(pages, 2, 29) | field(pages >> 2, 19, 5) | X16;
    words[1] = with(ADD_IMMEDIATE, X16, X16, 0) | field(target, IMMEDIATE_BITS, 10);
    words[2] = with(RET, 0, X16, 0);
}

void asm_aim(struct assembler *out, uint32_t jump, uint32_t target)
{
    uint32_t from = jump - SIZE, *word = (uint32_t *)out->bytes + from / SIZE;
    int64_t distance = ((int64_t)target - from) / SIZE;
    unsigned bits = *word == B ? JUMP_BITS : BRANCH_BITS;
    if (fits(distance, bits))
        *word |= field(distance, bits, *word == B ? 0 : 5);
    else if (out->is_far)
        aim_anywhere(word, from, target);
    else
        out->fell_short = true;
}

void asm_call_leaf(struct assembler *out, uintptr_t function)
{
    asm_constant(out, X16, function);
    put(out, with(BLR, 0, X16, 0));
}

void asm_call_out(struct assembler *out, void (*stub)(void), uintptr_t function)
{
    asm_constant(out, X9, function);
    asm_constant(out, X10, 0);
    asm_call_leaf(out, (uintptr_t)stub);
}

void asm_call_stored(struct assembler *out, rw_register base, int32_t offset)
{
    asm_load(out, X16, base, offset);
    put(out, with(BLR, 0, X16, 0));
}

void asm_check_stack(struct assembler *out, const rw_step *step, int32_t limit_offset,
                     const rw_resolver *resolver)
{
    note_built(out, step, 0);
    put(out, BTI_C);
    asm_add(out, X16, RW_XSP, -(int32_t)step->frame_size);
    asm_load(out, X17, machine.context, limit_offset);
    uint32_t has_room = asm_branch(out, X16, IF_NOT_BELOW, X17);
    asm_constant(out, machine.resolver, (uintptr_t)resolver);
    asm_constant(out, X16, (uintptr_t)rw_resolve_stub);
    put(out, with(BR, 0, X16, 0));
    asm_aim(out, has_room, out->size);
}

/* Without a frame pointer, x29 is like any register: a collection may change it during a call. */
static uint32_t on_linkage(uint32_t pair, const rw_step *step)
{
    return with(pair, step->base_register == RW_X29 ? RW_X29 : XZR, RW_XSP, 0) | RW_X30 << 10;
}

/* paciasp is a landing pad too. */
void asm_prologue(struct assembler *out, const rw_step *step)
{
    note_built(out, step, 0);
    put(out, PACIASP);
    put(out, on_linkage(PUSH_PAIR, step));
    note_built(out, step, LINKAGE_SIZE);
    if (step->base_register == RW_X29)
        asm_move(out, RW_X29, RW_XSP);
    if (step->frame_size > LINKAGE_SIZE)
        asm_add(out, RW_XSP, RW_XSP, LINKAGE_SIZE - (int32_t)step->frame_size);
    note_built(out, step, step->frame_size);
}

void asm_epilogue(struct assembler *out, const rw_step *step)
{
    if (step->frame_size > LINKAGE_SIZE)
        asm_add(out, RW_XSP, RW_XSP, (int32_t)step->frame_size - LINKAGE_SIZE);
    note_built(out, step, LINKAGE_SIZE);
    put(out, on_linkage(POP_PAIR, step));
    note_built(out, step, 0);
    put(out, AUTIASP);
    put(out, with(RET, 0, RW_X30, 0));
}

int code_protection(void)
{
    return PROT_READ | PROT_EXEC | (getauxval(AT_HWCAP2) & HWCAP2_BTI ? PROT_BTI : 0);
}

/* Flushing reaches every processor's cache, but not its pipeline. Nor does a call through a pointer
 * keep later loads, of the map or the constants, from being done early. The barrier sees to both.
 */
void publish_code(void *start, size_t size)
{
    __builtin___clear_cache(start, (char *)start + size);
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0) != 0 ||
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0) != 0)
        err(EXIT_FAILURE, "compiled code needs membarrier(2), from Linux 4.16");
}
