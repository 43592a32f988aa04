/* A return address that is kept on a shadow stack, or signed with the pc, takes no patch. */
#include "roots/stack/state.h"
#include "tests/stackmaps/llvm/support/section_writer.h"
#include "tests/stackmaps/llvm/support/tools.h"

#include <rootwalk/rewrite.h>

static const char *const protections[] = {
    "shadowcallstack",
    "\"sign-return-address\"=\"all\" \"branch-protection-pauth-lr\"=\"true\"",
};

static rw_runtime *runtime;
static rw_stack *stack;

static void deoptimize(void *context, rw_stack *on, rw_deopt *deopt, rw_result *result)
{
    (void)context, (void)on, (void)deopt;
    result->integers[0] = 99;
}

static void add_100(void *context, rw_stack *on, rw_result *result)
{
    (void)context, (void)on;
    result->integers[0] += 100;
}

static int64_t run_with(const char *protection, const char *entry,
                        void (*poll)(rw_stack *stack, rw_exit_record *record))
{
    const char *source = edited("fixtures/protected", text("s/ cold / %s /", protection));
    const void *run = symbol(load(link_shared(compile_renamed(source, ""))), entry);
    rw_runtime_options options = {.deoptimize = deoptimize, .frame_popped = add_100};
    assert_ok(rw_runtime_create(&options, &runtime, &error));
    assert_ok(rw_stack_create(runtime, &stack, &error));
    assert_ok(rw_llvm_register_object(runtime, run, NULL, NULL, &error));
    stack->poll = poll;
    return (int64_t)rw_enter(stack, run, NULL, NULL).integers[0];
}

static const rw_cursor *frame_of(const char *name)
{
    static rw_cursor cursor;
    rw_cursor_start(&cursor, stack);
    while (rw_cursor_next(&cursor, &error))
        if (cursor.frame.kind == RW_FRAME_COMPILED && strcmp(cursor.frame.name, name) == 0)
            return &cursor;
    ck_abort_msg("no frame of %s", name);
    return NULL;
}

/* With a context, the decision is to move `run` to where it is already. */
static rw_status decide(void *moves, const rw_cursor *cursor, rw_decision *decision,
                        rw_error *unused)
{
    (void)unused;
    if (strcmp(cursor->frame.name, "run") == 0)
        *decision = (rw_decision){moves ? (const void *)cursor->frame.pc : NULL, !moves};
    return RW_OK;
}

static void try_every_patch(rw_stack *on, rw_exit_record *record)
{
    (void)record;
    rw_rewrite *rewrite;
    assert_fails(rw_frame_mark(frame_of("run"), 1, &error), RW_ERR_USAGE, "run", "shadow stack",
                 "signed with the pc");
    assert_fails(rw_frame_mark(frame_of("guarded"), 1, &error), RW_ERR_USAGE, "shadow stack");
    assert_fails(rw_frame_watch(frame_of("guarded"), RW_INT, NULL, &error), RW_ERR_USAGE,
                 "shadow stack");
    assert_fails(rw_rewrite_prepare(runtime, decide, NULL, &rewrite, &error), RW_ERR_USAGE,
                 "shadow stack");
    assert_fails(rw_rewrite_prepare(runtime, decide, on, &rewrite, &error), RW_ERR_USAGE,
                 "shadow stack");
    assert_ok(rw_frame_watch(frame_of("plain"), RW_INT, NULL, &error));
}

START_TEST(patches_that_cannot_fire_are_refused_and_the_rest_fire)
{
    ck_assert_int_eq(run_with(protections[_i], "run", try_every_patch), 142);
}
END_TEST

static void mark_run(rw_stack *on, rw_exit_record *record)
{
    (void)on, (void)record;
    assert_ok(rw_frame_mark(frame_of("run"), 1, &error));
}

START_TEST(address_signed_with_the_stack_pointer_alone_takes_a_patch)
{
    ck_assert_int_eq(run_with("\"sign-return-address\"=\"all\"", "run", mark_run), 99);
}
END_TEST

static uint32_t gap;
static bool had_watermark;

static void collect_young(rw_stack *on, rw_exit_record *record)
{
    (void)record;
    rw_visitor visitor = {ignore_batch, .low = 8, .high = 16, .watermark_gap = gap};
    assert_ok(rw_scan(runtime, &visitor, &error));
    rw_settle(runtime);
    had_watermark |= rw_has_barriers(&rw_state_of(on)->barriers);
}

/* The only place that has two frames above it is the return address of `guarded`. */
START_TEST(watermark_keeps_off_a_protected_return_address)
{
    gap = 2;
    ck_assert_int_eq(run_with(_i < 2 ? protections[_i] : "", "run", collect_young), 42);
    ck_assert_int_eq(had_watermark, _i == 2);
}
END_TEST

START_TEST(watermark_that_a_tail_call_hands_to_a_shadow_stack_stays)
{
    gap = 1;
    ck_assert_int_eq(run_with(protections[0], "run_tail", collect_young), 42);
    ck_assert(had_watermark);
}
END_TEST

/* No LLVM that Debian has writes DW_CFA_AARCH64_set_ra_state yet. */
static const struct {
    const char *instructions;
    rw_key key;
} states[] = {{"\x2b\x01\x7f", RW_KEY_A},
              {"\x2b\x02\x7f", RW_UNPATCHABLE},
              {"\x2c", RW_UNPATCHABLE},
              {"\x2d", RW_KEY_A}};

START_TEST(unwind_rows_say_how_the_address_is_signed)
{
    const rw_llvm_location zero = {RW_LLVM_CONSTANT, .size = 8}, head[] = {zero, zero, zero};
    section_writer made = {0};
    write_function(&made, FAKE_CODE, RW_LLVM_SIZE_VARIES, 1);
    write_record(&made, 8, head, 3);
    write_fde(&made, FAKE_CODE, 16, states[_i].instructions, strlen(states[_i].instructions));
    rw_llvm_sections sections = written_sections(&made);
    assert_ok(rw_llvm_register(rt.runtime, &sections, NULL, NULL, &error));
    rw_key key = rw_code_info_of(rw_code_find(rt.runtime, (const void *)FAKE_CODE))->key;
    ck_assert_int_eq(key, states[_i].key);
    free_sections(&made);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("protected return addresses");
    TCase *tests = add_llvm_case(suite, "protected");
    tcase_add_loop_test(tests, unwind_rows_say_how_the_address_is_signed, 0, 4);
    if (strcmp(test_arch, "aarch64") != 0)
        return suite;
    tcase_add_loop_test(tests, patches_that_cannot_fire_are_refused_and_the_rest_fire, 0, 2);
    tcase_add_test(tests, address_signed_with_the_stack_pointer_alone_takes_a_patch);
    tcase_add_loop_test(tests, watermark_keeps_off_a_protected_return_address, 0, 3);
    tcase_add_test(tests, watermark_that_a_tail_call_hands_to_a_shadow_stack_stays);
    return suite;
}
