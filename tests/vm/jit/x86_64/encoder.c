/* The x86-64 back end's instructions read as they should, for all registers and edge offsets. */
#include "tests/vm/jit/support/listing.h"

#include <inttypes.h>

#define LLVM_OPTIONS "-triple=x86_64 -output-asm-variant=1"

static const rw_register LAST = RW_R15;

static const char *const halves[] = {"eax", "edx", "ecx",  "ebx",  "esi",  "edi",  "ebp",  "esp",
                                     "r8d", "r9d", "r10d", "r11d", "r12d", "r13d", "r14d", "r15d"};

static const char *name(rw_register reg)
{
    return rw_register_name(reg);
}

static void expect_move(rw_register to, rw_register from)
{
    if (to != from)
        expect("mov %s, %s", name(to), name(from));
}

START_TEST(moves_and_constants_name_every_register)
{
    for (rw_register to = 0; to <= LAST; to++) {
        for (rw_register from = 0; from <= LAST; from++) {
            asm_move(&code, to, from);
            expect_move(to, from);
            asm_move(&code, RW_XMM0 + to, from);
            asm_move(&code, to, RW_XMM0 + from);
            expect("movq xmm%d, %s; movq %s, xmm%d", to, name(from), name(to), from);
        }
        asm_constant(&code, to, 0);
        asm_constant(&code, to, UINT32_MAX);
        expect("mov %s, 0; mov %s, 4294967295", halves[to], halves[to]);
        asm_constant(&code, to, (rw_word)UINT32_MAX + 1);
        asm_constant(&code, to, (rw_word)-2);
        expect("movabs %s, 4294967296; movabs %s, -2", name(to), name(to));
        asm_load_local(&code, to, (char *)__builtin_thread_pointer() - 40);
        expect("mov %s, qword ptr fs:[-40]", name(to));
    }
    assert_listing(LLVM_OPTIONS);
}

static const struct {
    int32_t offset;
    const char *text;
} offsets[] = {
    {0, ""},
    {127, " + 127"},
    {128, " + 128"},
    {-128, " - 128"},
    {-129, " - 129"},
    {INT32_MAX, " + 2147483647"},
    {INT32_MIN, " - 2147483648"},
};

START_TEST(loads_and_stores_reach_every_offset)
{
    for (rw_register base = 0; base <= LAST; base++)
        for (size_t i = 0; i < COUNT(offsets); i++) {
            int32_t offset = offsets[i].offset;
            const char *at = pool_format(code.pool, "[%s%s]", name(base), offsets[i].text);
            for (rw_register reg = 0; reg <= LAST; reg++) {
                asm_load(&code, reg, base, offset);
                asm_load32(&code, reg, base, offset);
                expect("mov %s, qword ptr %s; mov %s, dword ptr %s", name(reg), at, halves[reg],
                       at);
                asm_store(&code, base, offset, reg);
                asm_store32(&code, base, offset, reg);
                expect("mov qword ptr %s, %s; mov dword ptr %s, %s", at, name(reg), at,
                       halves[reg]);
                asm_add(&code, reg, base, offset);
                expect("lea %s, %s", name(reg), at);
            }
            asm_call_stored(&code, base, offset);
            expect("call qword ptr %s", at);
        }
    assert_listing(LLVM_OPTIONS);
}

START_TEST(any_register_but_the_stack_pointer_can_be_an_index)
{
    for (rw_register to = 0; to <= LAST; to++)
        for (rw_register base = 0; base <= LAST; base++)
            for (rw_register index = 0; index <= LAST; index++)
                if (index != RW_RSP) {
                    asm_index(&code, to, base, index);
                    expect("lea %s, [%s + 8*%s]", name(to), name(base), name(index));
                }
    assert_listing(LLVM_OPTIONS);
}

static void expect_operation(enum opcode op, rw_register to, rw_register left, rw_register right)
{
    static const char *const words[] = {"add", "sub", "imul", NULL,  NULL, "and", "or",  "xor",
                                        "shl", "sar", "e",    "ne",  "l",  "le",  "add", "sub",
                                        "mul", "div", "eq",   "neq", "lt", "le"};
    const char *d = name(to), *a = name(left), *b = name(right);
    asm_operate(&code, op, to, left, right);
    if (op >= OP_FLOAT_ADD) {
        expect("movq xmm0, %s; movq xmm1, %s; %s%ssd xmm0, xmm1; movq %s, xmm0", a, b,
               op >= OP_FLOAT_EQUAL ? "cmp" : "", words[op], d);
        if (op >= OP_FLOAT_EQUAL)
            expect("and %s, 1", d);
    } else if (op >= OP_EQUAL) {
        expect("cmp %s, %s; set%s al; movzx %s, al", a, b, words[op], d);
    } else if (op >= OP_SHIFT_LEFT) {
        expect_move(RW_RAX, left);
        expect_move(RW_RCX, right);
        expect("%s rax, cl; mov %s, rax", words[op], d);
    } else if (!words[op]) {
        expect_move(RW_RAX, left);
        expect_move(RW_R11, right);
        expect("cmp r11, -1; jne 6; neg rax; neg r11; cqo; idiv r11");
        expect_move(to, op == OP_DIVIDE ? RW_RAX : RW_RDX);
    } else if (to == right) {
        expect("mov rax, %s; %s rax, %s; mov %s, rax", a, words[op], b, d);
    } else {
        expect_move(to, left);
        expect("%s %s, %s", words[op], d, b);
    }
}

/* rax is the back end's own. */
START_TEST(operations_take_every_register_in_every_place)
{
    for (enum opcode op = OP_ADD; op <= OP_FLOAT_AT_MOST; op++)
        for (rw_register a = RW_RAX + 1; a <= LAST; a++)
            for (rw_register b = RW_RAX + 1; b <= LAST; b++)
                expect_operation(op, (rw_register)(1 + (a + b) % RW_R15), a, b);
    assert_listing(LLVM_OPTIONS);
}

START_TEST(branches_test_every_register_and_reach_anywhere)
{
    static const char *const conditions[] = {"e", "ne", "b", "ae"};
    for (rw_register left = 0; left <= LAST; left++)
        for (int i = IF_EQUAL; i <= IF_NOT_BELOW; i++) {
            uint32_t jump = asm_branch(&code, left, (enum condition)i, RW_R15 - left);
            asm_aim(&code, jump, jump - 9);
            expect("cmp %s, %s; j%s -9", name(left), name(RW_R15 - left), conditions[i]);
            jump = asm_branch(&code, left, (enum condition)i, ZERO);
            asm_aim(&code, jump, jump + RW_MAX_BODY_SIZE);
            expect("test %s, %s; j%s %d", name(left), name(left), conditions[i], RW_MAX_BODY_SIZE);
        }
    uint32_t jump = asm_jump(&code);
    asm_aim(&code, jump, 0);
    expect("jmp -%" PRIu32, jump);
    asm_call_out(&code, (void (*)(void))0x500, 0x600);
    expect("mov r11d, 1536; mov r10d, 0; mov eax, 1280; call rax");
    assert_listing(LLVM_OPTIONS);
}

START_TEST(frames_are_built_with_and_without_a_frame_pointer)
{
    asm_prologue(&code, &(rw_step){.base_register = RW_RBP, .frame_size = 160});
    asm_epilogue(&code, &(rw_step){.base_register = RW_RBP, .frame_size = 160});
    expect("push rbp; mov rbp, rsp; lea rsp, [rsp - 144]; leave; ret");
    asm_prologue(&code, &(rw_step){.base_register = RW_RSP, .frame_size = 32});
    asm_epilogue(&code, &(rw_step){.base_register = RW_RSP, .frame_size = 32});
    expect("lea rsp, [rsp - 24]; lea rsp, [rsp + 24]; ret");
    assert_listing(LLVM_OPTIONS);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("x86-64 encoder");
    TCase *tests = add_listing_case(suite);
    tcase_add_test(tests, moves_and_constants_name_every_register);
    tcase_add_test(tests, loads_and_stores_reach_every_offset);
    tcase_add_test(tests, any_register_but_the_stack_pointer_can_be_an_index);
    tcase_add_test(tests, operations_take_every_register_in_every_place);
    tcase_add_test(tests, branches_test_every_register_and_reach_anywhere);
    tcase_add_test(tests, frames_are_built_with_and_without_a_frame_pointer);
    return suite;
}
