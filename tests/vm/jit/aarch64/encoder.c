/* The AArch64 back end's instructions read as they should, for all registers and edge offsets. */
#include "tests/vm/jit/support/listing.h"

#define LLVM_OPTIONS "-triple=aarch64 -mattr=+v8.5a"

static const rw_register LAST = RW_X30, LAST_BASE = RW_XSP;

static const char *name(rw_register reg)
{
    return rw_register_name(reg);
}

START_TEST(moves_name_every_register)
{
    for (rw_register to = 0; to <= LAST; to++) {
        for (rw_register from = 0; from <= LAST; from++) {
            asm_move(&code, to, from);
            if (to != from)
                expect("mov x%d, x%d", to, from);
            asm_move(&code, RW_V0 + to, from);
            asm_move(&code, to, RW_V0 + from);
            expect("fmov d%d, x%d; fmov x%d, d%d", to, from, to, from);
        }
        asm_move(&code, to, RW_XSP);
        asm_move(&code, RW_XSP, to);
        expect("mov x%d, sp; mov sp, x%d", to, to);
    }
    assert_listing(LLVM_OPTIONS);
}

START_TEST(constants_take_a_word_for_each_quarter_that_is_not_the_sign)
{
    for (rw_register r = 0; r <= LAST; r++) {
        asm_constant(&code, r, 0);
        asm_constant(&code, r, 0xffff);
        asm_constant(&code, r, 0x10000);
        expect("mov x%d, #0; mov x%d, #65535; mov x%d, #65536", r, r, r);
        asm_constant(&code, r, UINT64_MAX);
        asm_constant(&code, r, (rw_word)-65537);
        expect("mov x%d, #-1; mov x%d, #-65537", r, r);
        asm_constant(&code, r, 0x0004000300020001);
        expect("mov x%d, #1; movk x%d, #2, lsl #16", r, r);
        expect("movk x%d, #3, lsl #32; movk x%d, #4, lsl #48", r, r);
        asm_constant(&code, r, 0x7fff000000050000);
        expect("mov x%d, #327680; movk x%d, #32767, lsl #48", r, r);
        asm_constant(&code, r, 0x8000ffff0000fffe);
        expect("mov x%d, #-2; movk x%d, #0, lsl #16; movk x%d, #32768, lsl #48", r, r, r);
    }
    assert_listing(LLVM_OPTIONS);
}

/* For words and then half words: "r" if it is scaled, "ur" if not, and NULL if it goes in x17. */
static const struct {
    int32_t offset;
    const char *forms[2], *setup;
} offsets[] = {
    {8, {"r", "r"}, NULL},
    {4, {"ur", "r"}, NULL},
    {255, {"ur", "ur"}, NULL},
    {257, {NULL, NULL}, "mov x17, #257"},
    {-1, {"ur", "ur"}, NULL},
    {-256, {"ur", "ur"}, NULL},
    {-257, {NULL, NULL}, "mov x17, #-257"},
    {16380, {NULL, "r"}, "mov x17, #16380"},
    {16384, {"r", NULL}, "mov x17, #16384"},
    {32760, {"r", NULL}, "mov x17, #32760"},
    {32768, {NULL, NULL}, "mov x17, #32768"},
    {INT32_MAX, {NULL, NULL}, "mov x17, #65535; movk x17, #32767, lsl #16"},
    {INT32_MIN, {NULL, NULL}, "mov x17, #-65536; movk x17, #32768, lsl #16"},
};

static void expect_transfers(size_t row, rw_register reg, rw_register base)
{
    int32_t offset = offsets[row].offset;
    asm_load(&code, reg, base, offset);
    asm_load32(&code, reg, base, offset);
    asm_store(&code, base, offset, reg);
    asm_store32(&code, base, offset, reg);
    for (int i = 0; i < 4; i++) {
        const char *verb = i < 2 ? "ld" : "st", *form = offsets[row].forms[i % 2];
        char width = "xw"[i % 2];
        if (form)
            expect("%s%s %c%d, [%s, #%d]", verb, form, width, reg, name(base), offset);
        else
            expect("%s; %sr %c%d, [%s, x17]", offsets[row].setup, verb, width, reg, name(base));
    }
}

START_TEST(loads_and_stores_reach_every_offset)
{
    for (rw_register base = 0; base <= LAST_BASE; base++) {
        for (size_t row = 0; row < COUNT(offsets); row++)
            expect_transfers(row, (rw_register)((base + row) % RW_XSP), base);
        for (rw_register reg = 0; reg <= LAST; reg++) {
            expect_transfers(0, reg, base);
            asm_store_release(&code, base, reg);
            expect("stlr x%d, [%s]", reg, name(base));
        }
    }
    assert_listing(LLVM_OPTIONS);
}

START_TEST(additions_write_their_result_once)
{
    for (rw_register to = 0; to <= LAST_BASE; to++)
        for (rw_register from = 0; from <= LAST_BASE; from++) {
            const char *a = name(to), *b = name(from);
            asm_add(&code, to, from, 4095);
            asm_add(&code, to, from, -4095);
            expect("add %s, %s, #4095; sub %s, %s, #4095", a, b, a, b);
            const char *extension = to == RW_XSP || from == RW_XSP ? "" : ", uxtx";
            asm_add(&code, to, from, 4096);
            expect("mov x17, #4096; add %s, %s, x17%s", a, b, extension);
            asm_add(&code, to, from, -4096);
            expect("mov x17, #-4096; add %s, %s, x17%s", a, b, extension);
        }
    assert_listing(LLVM_OPTIONS);
}

static void expect_operation(enum opcode op, rw_register d, rw_register n, rw_register m)
{
    static const char *const words[] = {"add",  "sub",  "mul", "sdiv", NULL, "and", "orr",  "eor",
                                        "lsl",  "asr",  "eq",  "ne",   "lt", "le",  "fadd", "fsub",
                                        "fmul", "fdiv", "eq",  "ne",   "mi", "ls"};
    asm_operate(&code, op, d, n, m);
    if (op >= OP_FLOAT_ADD)
        expect("fmov d16, x%d; fmov d17, x%d", n, m);
    if (op >= OP_FLOAT_EQUAL)
        expect("fcmp d16, d17; cset x%d, %s", d, words[op]);
    else if (op >= OP_FLOAT_ADD)
        expect("%s d16, d16, d17; fmov x%d, d16", words[op], d);
    else if (op >= OP_EQUAL)
        expect("cmp x%d, x%d; cset x%d, %s", n, m, d, words[op]);
    else if (op == OP_REMAINDER)
        expect("sdiv x16, x%d, x%d; msub x%d, x16, x%d, x%d", n, m, d, m, n);
    else
        expect("%s x%d, x%d, x%d", words[op], d, n, m);
}

START_TEST(operations_take_every_register_in_every_place)
{
    for (rw_register d = 0; d <= LAST; d++) {
        rw_register n = (rw_register)((d + 7) % RW_XSP), m = (rw_register)((d + 19) % RW_XSP);
        for (enum opcode op = OP_ADD; op <= OP_FLOAT_AT_MOST; op++)
            expect_operation(op, d, n, m);
        asm_index(&code, d, n, m);
        expect("add x%d, x%d, x%d, lsl #3", d, n, m);
        asm_load_local(&code, d, (char *)__builtin_thread_pointer() + 40);
        expect("mrs x%d, TPIDR_EL0; ldr x%d, [x%d, #40]", d, d, d);
        asm_call_stored(&code, d, 24);
        expect("ldr x16, [x%d, #24]; blr x16", d);
    }
    asm_call_out(&code, (void (*)(void))0x500, 0x600);
    expect("mov x9, #1536; mov x10, #0; mov x16, #1280; blr x16");
    assert_listing(LLVM_OPTIONS);
}

static void aim_by(uint32_t jump, int32_t distance)
{
    asm_aim(&code, jump, jump - 4 + (uint32_t)distance);
}

/* Far code tests the opposite. */
START_TEST(branches_test_every_register)
{
    static const char *const conditions[] = {"eq", "ne", "lo", "hs"}, *const zeros[] = {"z", "nz"};
    const char *rest = _i ? "16; b #-4; nop; nop" : "-4";
    code.is_far = _i;
    for (rw_register left = 0; left <= LAST; left++)
        for (int i = IF_EQUAL; i <= IF_NOT_BELOW; i++) {
            aim_by(asm_branch(&code, left, (enum condition)i, RW_X30 - left), -4);
            expect("cmp x%d, x%d; b.%s #%s", left, RW_X30 - left, conditions[i ^ _i], rest);
            aim_by(asm_branch(&code, left, (enum condition)i, ZERO), -4);
            if (i <= IF_UNEQUAL)
                expect("cb%s x%d, #%s", zeros[i ^ _i], left, rest);
            else
                expect("cmp x%d, xzr; b.%s #%s", left, conditions[i ^ _i], rest);
        }
    assert_listing(LLVM_OPTIONS);
}

START_TEST(jump_that_falls_short_says_so)
{
    int32_t reach = _i ? 128 << 20 : 1 << 20;
    aim_by(_i ? asm_jump(&code) : asm_branch(&code, 1, IF_EQUAL, ZERO), reach - 4);
    expect("%s #%d", _i ? "b" : "cbz x1,", reach - 4);
    assert_listing(LLVM_OPTIONS);
    ck_assert(!code.fell_short);
    aim_by(_i ? asm_jump(&code) : asm_branch(&code, 1, IF_EQUAL, ZERO), reach);
    ck_assert(code.fell_short);
}

START_TEST(far_jump_reaches_anywhere)
{
    code.is_far = true;
    asm_aim(&code, asm_jump(&code), 0x30005ffc);
    expect("adrp x16, #%d; add x16, x16, #4092; ret x16", 0x30005000);
    assert_listing(LLVM_OPTIONS);
    ck_assert(!code.fell_short);
}

static const struct {
    rw_register base;
    uint32_t size;
    const char *build, *leave;
} frames[] = {
    {RW_XSP, 16, "stp xzr, x30, [sp, #-16]!", "ldp xzr, x30, [sp], #16"},
    {RW_X29, 4096, "stp x29, x30, [sp, #-16]!; mov x29, sp; sub sp, sp, #4080",
     "add sp, sp, #4080; ldp x29, x30, [sp], #16"},
    {RW_XSP, 4112, "stp xzr, x30, [sp, #-16]!; mov x17, #-4096; add sp, sp, x17",
     "mov x17, #4096; add sp, sp, x17; ldp xzr, x30, [sp], #16"},
};

START_TEST(frames_of_any_size_sign_their_return_address)
{
    for (size_t i = 0; i < COUNT(frames); i++) {
        rw_step step = {.base_register = frames[i].base, .frame_size = frames[i].size};
        asm_prologue(&code, &step);
        asm_epilogue(&code, &step);
        expect("paciasp; %s; %s; autiasp; ret", frames[i].build, frames[i].leave);
    }
    assert_listing(LLVM_OPTIONS);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("AArch64 encoder");
    TCase *tests = add_listing_case(suite);
    tcase_add_test(tests, moves_name_every_register);
    tcase_add_test(tests, constants_take_a_word_for_each_quarter_that_is_not_the_sign);
    tcase_add_test(tests, loads_and_stores_reach_every_offset);
    tcase_add_test(tests, additions_write_their_result_once);
    tcase_add_test(tests, operations_take_every_register_in_every_place);
    tcase_add_loop_test(tests, branches_test_every_register, 0, 2);
    tcase_add_loop_test(tests, jump_that_falls_short_says_so, 0, 2);
    tcase_add_test(tests, far_jump_reaches_anywhere);
    tcase_add_test(tests, frames_of_any_size_sign_their_return_address);
    return suite;
}
