/* x86-64 and the System V convention. rax, xmm0 and xmm1 are this file's own temporaries. */
#include "vm/jit/backend.h"

#include <string.h>
#include <sys/mman.h>

enum { XMM0 = RW_XMM0, XMM1 };
enum { CALL_PUSHES = sizeof(rw_word) };

const struct machine machine = {
    .stack_pointer = RW_RSP,
    .frame_pointer = RW_RBP,
    .context = RW_R15,
    .resolver = RW_R11,
    .result = RW_RAX,
    .first_float = XMM0,
    .scratch = {RW_RCX, RW_RDX, RW_R11},
    .caller_saved = {5, (const rw_register[]){RW_RSI, RW_RDI, RW_R8, RW_R9, RW_R10}},
    .callee_saved = {5, (const rw_register[]){RW_RBX, RW_R12, RW_R13, RW_R14, RW_RBP}},
};

/* An instruction's bytes before ModRM: prefix << 24 | REX << 16 | escape << 8 | opcode. */
enum encoding {
    ADD = 0x480003,
    OR = 0x48000b,
    AND = 0x480023,
    SUB = 0x48002b,
    XOR = 0x480033,
    CMP = 0x48003b,
    TEST = 0x480085,
    IMUL = 0x480faf,
    LOAD = 0x48008b,
    LOAD_FS = 0x6448008b,
    LOAD32 = 0x8b,
    STORE = 0x480089,
    STORE32 = 0x89,
    LEA = 0x48008d,
    MOVZX8 = 0x480fb6,
    SETCC = 0x0f90,
    MOVQ_TO_XMM = 0x66480f6e,
    MOVQ_FROM_XMM = 0x66480f7e,
    /* Groups, in which ModRM's register field picks the operation. */
    GROUP_IMMEDIATE8 = 0x480083,
    GROUP_SHIFT = 0x4800d3,
    GROUP_UNARY = 0x4800f7,
    GROUP_INDIRECT = 0xff,
};

enum group_member { DO_AND = 4, DO_CMP = 7, DO_SHL = 4, DO_SAR = 7, DO_NEG = 3, DO_IDIV = 7 };
enum { DO_CALL = 2, DO_JMP = 4 };
enum condition_code { CC_B = 2, CC_AE, CC_E, CC_NE, CC_L = 12, CC_LE = 14 };
enum { MOD_DISP8 = 0x40, MOD_DISP32 = 0x80, MOD_REGISTER = 0xc0, RM_SIB = 4 };

static unsigned number(rw_register reg)
{
    static const uint8_t low[] = {
        [RW_RAX] = 0, [RW_RCX] = 1, [RW_RDX] = 2, [RW_RBX] = 3,
        [RW_RSP] = 4, [RW_RBP] = 5, [RW_RSI] = 6, [RW_RDI] = 7,
    };
    return reg < RW_R8 ? low[reg] : reg % XMM0;
}

static void put(struct assembler *out, uint64_t bytes, unsigned count)
{
    for (; count; count--, bytes >>= 8) {
        out->bytes = pool_grow(out->pool, out->bytes, out->size, 1);
        out->bytes[out->size++] = (uint8_t)bytes;
    }
}

static void put_opcode(struct assembler *out, uint32_t encoding, unsigned reg, unsigned index,
                       unsigned base)
{
    unsigned rex = (encoding >> 16 & 0xff) | reg >> 3 << 2 | index >> 3 << 1 | base >> 3;
    if (encoding >> 24)
        put(out, encoding >> 24, 1);
    if (rex)
        put(out, 0x40 | rex, 1);
    if (encoding & 0xff00)
        put(out, encoding >> 8, 1);
    put(out, encoding, 1);
}

static void on_register(struct assembler *out, uint32_t encoding, unsigned field, rw_register reg)
{
    put_opcode(out, encoding, field, 0, number(reg));
    put(out, MOD_REGISTER | (field & 7) << 3 | (number(reg) & 7), 1);
}

static void on_memory(struct assembler *out, uint32_t encoding, unsigned field, rw_register base,
                      int32_t offset)
{
    bool is_short = offset == (int8_t)offset;
    put_opcode(out, encoding, field, 0, number(base));
    put(out, (is_short ? MOD_DISP8 : MOD_DISP32) | (field & 7) << 3 | (number(base) & 7), 1);
    if ((number(base) & 7) == RM_SIB)
        put(out, RM_SIB << 3 | RM_SIB, 1); /* no index */
    put(out, (uint32_t)offset, is_short ? 1 : 4);
}

void asm_move(struct assembler *out, rw_register to, rw_register from)
{
    if (to >= XMM0)
        on_register(out, MOVQ_TO_XMM, number(to), from);
    else if (from >= XMM0)
        on_register(out, MOVQ_FROM_XMM, number(from), to);
    else if (to != from)
        on_register(out, LOAD, number(to), from);
}

void asm_constant(struct assembler *out, rw_register to, rw_word constant)
{
    enum { MOV32 = 0xb8, MOV64 = 0x4800b8 };
    bool is_wide = constant > UINT32_MAX;
    put_opcode(out, (is_wide ? MOV64 : MOV32) | (number(to) & 7), 0, 0, number(to));
    put(out, constant, is_wide ? 8 : 4);
}

void asm_load(struct assembler *out, rw_register to, rw_register base, int32_t offset)
{
    on_memory(out, LOAD, number(to), base, offset);
}

void asm_load32(struct assembler *out, rw_register to, rw_register base, int32_t offset)
{
    on_memory(out, LOAD32, number(to), base, offset);
}

/* An executable's thread-locals lie at fixed distances from fs, which points at its own address. */
void asm_load_local(struct assembler *out, rw_register to, const void *local)
{
    enum { SIB_ABSOLUTE = 0x25 };
    uintptr_t thread_pointer = 0;
    __asm__ volatile("mov %%fs:0, %0" : "=r"(thread_pointer));
    put_opcode(out, LOAD_FS, number(to), 0, 0);
    put(out, (number(to) & 7) << 3 | RM_SIB, 1);
    put(out, SIB_ABSOLUTE, 1);
    put(out, (uintptr_t)local - thread_pointer, 4);
}

void asm_store(struct assembler *out, rw_register base, int32_t offset, rw_register from)
{
    on_memory(out, STORE, number(from), base, offset);
}

void asm_store32(struct assembler *out, rw_register base, int32_t offset, rw_register from)
{
    on_memory(out, STORE32, number(from), base, offset);
}

void asm_store_release(struct assembler *out, rw_register address, rw_register from)
{
    asm_store(out, address, 0, from);
}

void asm_add(struct assembler *out, rw_register to, rw_register from, int32_t amount)
{
    on_memory(out, LEA, number(to), from, amount);
}

/* With a displacement of 0, since rbp and r13 have no form without one. */
void asm_index(struct assembler *out, rw_register to, rw_register base, rw_register index)
{
    enum { TIMES_8 = 0xc0 };
    put_opcode(out, LEA, number(to), number(index), number(base));
    put(out, MOD_DISP8 | (number(to) & 7) << 3 | RM_SIB, 1);
    put(out, TIMES_8 | (number(index) & 7) << 3 | (number(base) & 7), 1);
    put(out, 0, 1);
}

static uint32_t jump_if(struct assembler *out, enum condition_code code)
{
    enum { JCC = 0x0f80 };
    put_opcode(out, JCC | (unsigned)code, 0, 0, 0);
    put(out, 0, 4);
    return out->size;
}

uint32_t asm_jump(struct assembler *out)
{
    enum { JMP = 0xe9 };
    put(out, JMP, 5);
    return out->size;
}

uint32_t asm_branch(struct assembler *out, rw_register left, enum condition condition,
                    rw_register right)
{
    static const enum condition_code codes[] = {
        [IF_EQUAL] = CC_E, [IF_UNEQUAL] = CC_NE, [IF_BELOW] = CC_B, [IF_NOT_BELOW] = CC_AE};
    on_register(out, right == ZERO ? TEST : CMP, number(left), right == ZERO ? left : right);
    return jump_if(out, codes[condition]);
}

void asm_aim(struct assembler *out, uint32_t jump, uint32_t target)
{
    uint32_t distance = target - jump;
    memcpy(&out->bytes[jump - sizeof distance], &distance, sizeof distance);
}

/* idiv traps on the lowest integer over -1, so x / -1 is done as -x / 1. */
static void divide(struct assembler *out, rw_register left, rw_register right)
{
    enum { CQO = 0x480099 };
    asm_move(out, RW_RAX, left);
    asm_move(out, RW_R11, right);
    on_register(out, GROUP_IMMEDIATE8, DO_CMP, RW_R11);
    put(out, (uint8_t)-1, 1);
    uint32_t ordinary = jump_if(out, CC_NE);
    on_register(out, GROUP_UNARY, DO_NEG, RW_RAX);
    on_register(out, GROUP_UNARY, DO_NEG, RW_R11);
    asm_aim(out, ordinary, out->size);
    put_opcode(out, CQO, 0, 0, 0);
    on_register(out, GROUP_UNARY, DO_IDIV, RW_R11);
}

static void operate_on_floats(struct assembler *out, enum opcode op, rw_register to,
                              rw_register left, rw_register right)
{
    /* The opcode of addsd and its kin, or the predicate of cmpsd. */
    static const uint8_t codes[] = {
        [OP_FLOAT_ADD] = 0x58,    [OP_FLOAT_SUBTRACT] = 0x5c, [OP_FLOAT_MULTIPLY] = 0x59,
        [OP_FLOAT_DIVIDE] = 0x5e, [OP_FLOAT_EQUAL] = 0,       [OP_FLOAT_UNEQUAL] = 4,
        [OP_FLOAT_LESS] = 1,      [OP_FLOAT_AT_MOST] = 2,
    };
    const uint32_t scalar_double = 0xf2000f00, cmpsd = 0xc2;
    bool compares = op >= OP_FLOAT_EQUAL;
    asm_move(out, XMM0, left);
    asm_move(out, XMM1, right);
    on_register(out, scalar_double | (compares ? cmpsd : codes[op]), number(XMM0), XMM1);
    if (compares)
        put(out, codes[op], 1);
    asm_move(out, to, XMM0);
    if (compares) {
        on_register(out, GROUP_IMMEDIATE8, DO_AND, to);
        put(out, 1, 1);
    }
}

void asm_operate(struct assembler *out, enum opcode op, rw_register to, rw_register left,
                 rw_register right)
{
    static const uint32_t codes[] = {
        [OP_ADD] = ADD,
        [OP_SUBTRACT] = SUB,
        [OP_MULTIPLY] = IMUL,
        [OP_AND] = AND,
        [OP_OR] = OR,
        [OP_XOR] = XOR,
        [OP_SHIFT_LEFT] = DO_SHL,
        [OP_SHIFT_RIGHT] = DO_SAR,
        [OP_EQUAL] = CC_E,
        [OP_UNEQUAL] = CC_NE,
        [OP_LESS] = CC_L,
        [OP_AT_MOST] = CC_LE,
    };
    if (op >= OP_FLOAT_ADD) {
        operate_on_floats(out, op, to, left, right);
    } else if (op >= OP_EQUAL) {
        on_register(out, CMP, number(left), right);
        on_register(out, SETCC | codes[op], 0, RW_RAX);
        on_register(out, MOVZX8, number(to), RW_RAX);
    } else if (op >= OP_SHIFT_LEFT) {
        asm_move(out, RW_RAX, left);
        asm_move(out, RW_RCX, right);
        on_register(out, GROUP_SHIFT, codes[op], RW_RAX);
        asm_move(out, to, RW_RAX);
    } else if (op == OP_DIVIDE || op == OP_REMAINDER) {
        divide(out, left, right);
        asm_move(out, to, op == OP_DIVIDE ? RW_RAX : RW_RDX);
    } else {
        rw_register work = to == right ? RW_RAX : to;
        asm_move(out, work, left);
        on_register(out, codes[op], number(work), right);
        asm_move(out, to, work);
    }
}

void asm_call_leaf(struct assembler *out, uintptr_t function)
{
    asm_constant(out, RW_RAX, function);
    on_register(out, GROUP_INDIRECT, DO_CALL, RW_RAX);
}

void asm_call_out(struct assembler *out, void (*stub)(void), uintptr_t function)
{
    asm_constant(out, RW_R11, function);
    asm_constant(out, RW_R10, 0);
    asm_call_leaf(out, (uintptr_t)stub);
}

void asm_call_stored(struct assembler *out, rw_register base, int32_t offset)
{
    on_memory(out, GROUP_INDIRECT, DO_CALL, base, offset);
}

void asm_check_stack(struct assembler *out, const rw_step *step, int32_t limit_offset,
                     const rw_resolver *resolver)
{
    note_built(out, step, CALL_PUSHES);
    asm_add(out, RW_RAX, RW_RSP, -(int32_t)step->frame_size);
    on_memory(out, CMP, number(RW_RAX), machine.context, limit_offset);
    uint32_t fits = jump_if(out, CC_AE);
    asm_constant(out, machine.resolver, (uintptr_t)resolver);
    asm_constant(out, RW_RAX, (uintptr_t)rw_resolve_stub);
    on_register(out, GROUP_INDIRECT, DO_JMP, RW_RAX);
    asm_aim(out, fits, out->size);
}

void asm_prologue(struct assembler *out, const rw_step *step)
{
    enum { PUSH_RBP = 0x55 };
    int32_t built = CALL_PUSHES;
    note_built(out, step, CALL_PUSHES);
    if (step->base_register == RW_RBP) {
        put(out, PUSH_RBP, 1);
        note_built(out, step, LINKAGE_SIZE);
        asm_move(out, RW_RBP, RW_RSP);
        built = LINKAGE_SIZE;
    }
    asm_add(out, RW_RSP, RW_RSP, built - (int32_t)step->frame_size);
    note_built(out, step, step->frame_size);
}

void asm_epilogue(struct assembler *out, const rw_step *step)
{
    enum { LEAVE = 0xc9, RET = 0xc3 };
    if (step->base_register == RW_RBP)
        put(out, LEAVE, 1);
    else
        asm_add(out, RW_RSP, RW_RSP, (int32_t)step->frame_size - CALL_PUSHES);
    note_built(out, step, CALL_PUSHES);
    put(out, RET, 1);
}

int code_protection(void)
{
    return PROT_READ | PROT_EXEC;
}

/* Fetches see stores here, loads stay in order, and no thread can have run a new page. */
void publish_code(void *start, size_t size)
{
    (void)start, (void)size;
}
