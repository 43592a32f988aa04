/* Interpreters with frame layouts of their own. */
#include "tests/support/collector.h"

/* A run whose frames are described in advance, newest first. */
typedef struct listed_run {
    rw_interpreter_record record;
    rw_interpreter_frame *frames, *end;
} listed_run;

static void *describe(const rw_interpreter_record *record, void *newer, rw_interpreter_frame *frame)
{
    const listed_run *run = (const listed_run *)record;
    rw_interpreter_frame *next = newer ? (rw_interpreter_frame *)newer + 1 : run->frames;
    if (next == run->end)
        return NULL;
    *frame = *next;
    return next;
}

static rw_status collect_frames(rw_interpreter_frame *frames, size_t count)
{
    listed_run run = {.frames = frames, .end = frames + count};
    listed_run empty = {.frames = frames, .end = frames};
    rw_interpreter_open(fixture.stack, &run.record, describe, false);
    rw_interpreter_open(fixture.stack, &empty.record, describe, false);
    rw_status status = collect();
    rw_stack_drop(fixture.stack, (rw_checkpoint){0});
    return status;
}

static void collect_span(rw_span span)
{
    assert_ok(collect_frames(&(rw_interpreter_frame){"f", 0, 1, {span}}, 1));
}

START_TEST(tagged_slots_move_and_immediates_stay)
{
    open_fixture((tagging)_i);
    rw_word slots[600];
    for (uint32_t i = 0; i < 600; i++)
        slots[i] = i % 3 ? encode(RW_TAGGED, old_address(1 + i), i) : immediate(1 + i);
    collect_span((rw_span){.slots = slots, .count = 600, .type = RW_TAGGED});
    for (uint32_t i = 0; i < 600; i++)
        ck_assert_uint_eq(slots[i],
                          i % 3 ? encode(RW_TAGGED, new_address(1 + i), i) : immediate(1 + i));
    close_fixture();
}
END_TEST

START_TEST(tag_can_be_a_byte_beside_the_slot)
{
    struct {
        rw_word word;
        uint8_t tag;
    } values[] = {{old_address(1), 0x45}, {old_address(2), 0x03}, {old_address(3), 0x44}};
    collect_span((rw_span){
        .slots = values, .stride = sizeof *values, .count = 3, .tag_offset = 8, .tag_mask = 0x40});
    ck_assert_uint_eq(values[0].word, new_address(1));
    ck_assert_uint_eq(values[1].word, old_address(2));
    ck_assert_uint_eq(values[2].word, new_address(3));
}
END_TEST

START_TEST(slots_can_run_downwards_under_the_hosts_own_bitmap)
{
    rw_word slots[70];
    for (uint32_t i = 0; i < 70; i++)
        slots[i] = old_address(1 + i);
    const uint64_t bitmap[] = {1 << 1, 1 << 5 | 1 << 6};
    collect_span((rw_span){.slots = &slots[69], .stride = -8, .count = 70, .bitmap = bitmap});
    for (uint32_t i = 0; i < 70; i++)
        ck_assert_uint_eq(slots[i], i == 0 || i == 68 ? new_address(1 + i) : old_address(1 + i));
}
END_TEST

START_TEST(narrow_slots_are_packed)
{
    uint32_t slots[3];
    for (uint32_t i = 0; i < 3; i++)
        slots[i] = (uint32_t)encode(RW_NARROW, old_address(i), 0);
    collect_span((rw_span){.slots = slots, .count = 3, .type = RW_NARROW});
    for (uint32_t i = 0; i < 3; i++)
        ck_assert_uint_eq(slots[i], encode(RW_NARROW, new_address(i), 0));
}
END_TEST

/* Position 0 reads slots 0 and 1 and writes 70; position 2 reads 1 and 70. */
static void describe_instruction(const void *context, uint32_t position,
                                 rw_instruction *instruction)
{
    (void)context;
    rw_instruction_use(instruction, 1);
    rw_instruction_use(instruction, position == 0 ? 0 : 70);
    if (position == 0) {
        rw_instruction_define(instruction, 70, RW_REF);
        rw_instruction_successor(instruction, 2);
    }
}

START_TEST(liveness_picks_each_frames_roots_by_its_position)
{
    rw_bytecode bytecode = {
        "f", 3, 71, 2, (const rw_type[]){RW_REF, RW_TAGGED}, .describe = describe_instruction};
    rw_liveness *liveness;
    assert_ok(rw_liveness_compute(NULL, &bytecode, &liveness, &error));
    rw_word slots[2][71];
    rw_interpreter_frame frames[2];
    for (uint32_t i = 0; i < 2; i++) {
        slots[i][0] = slots[i][70] = old_address(1);
        slots[i][1] = encode(RW_TAGGED, old_address(2), 0);
        frames[i] =
            (rw_interpreter_frame){"f", 2 * i, 1, {{.slots = slots[i], .liveness = liveness}}};
    }
    assert_ok(collect_frames(frames, 2));
    for (uint32_t i = 0; i < 2; i++) {
        ck_assert_uint_eq(slots[i][0], i ? old_address(1) : new_address(1));
        ck_assert_uint_eq(slots[i][1], encode(RW_TAGGED, new_address(2), 0));
        ck_assert_uint_eq(slots[i][70], i ? new_address(1) : old_address(1));
    }
    ck_assert_uint_eq(fixture.stats.frames_interpreted, 2);

    frames[0].position = 1;
    assert_fails(collect_frames(frames, 2), RW_ERR_NO_MAP, "f: ", "position 1");
    rw_liveness_destroy(liveness);
}
END_TEST

enum { ROW_SLOTS = 24, POSITIONS = 1500 };

/* Which slots position p reads, and then writes again for the next. No two are alike. */
static uint32_t slots_read_at(uint32_t position)
{
    return position % 2 ? position : position << position % 14;
}

static void describe_rewriting(const void *type, uint32_t position, rw_instruction *instruction)
{
    for (uint32_t slot = 0; slot < ROW_SLOTS; slot++) {
        if (slots_read_at(position) >> slot & 1)
            rw_instruction_use(instruction, slot);
        rw_instruction_define(instruction, slot, *(const rw_type *)type);
    }
    if (position + 1 < POSITIONS)
        rw_instruction_successor(instruction, position + 1);
}

/* A position's entry repeats its roots only if they are in the first slots, and its row is early.
 */
START_TEST(liveness_gives_the_roots_of_every_position_of_a_long_function)
{
    static rw_word slots[POSITIONS][ROW_SLOTS];
    static rw_interpreter_frame frames[POSITIONS];
    const rw_type type = (rw_type)_i;
    rw_bytecode bytecode = {"f", POSITIONS, ROW_SLOTS, .describe = describe_rewriting,
                            .context = &type};
    rw_liveness *liveness;
    assert_ok(rw_liveness_compute(NULL, &bytecode, &liveness, &error));
    for (uint32_t i = 0; i < POSITIONS; i++) {
        for (uint32_t slot = 0; slot < ROW_SLOTS; slot++)
            slots[i][slot] = encode(type, old_address(1), 0);
        frames[i] = (rw_interpreter_frame){"f", i, 1, {{.slots = slots[i], .liveness = liveness}}};
    }
    assert_ok(collect_frames(frames, POSITIONS));
    for (uint32_t i = 0; i < POSITIONS; i++)
        for (uint32_t slot = 0; slot < ROW_SLOTS; slot++)
            assert_quietly(
                slots[i][slot] ==
                encode(type, (slots_read_at(i) >> slot & 1 ? new_address : old_address)(1), 0));
    rw_liveness_destroy(liveness);
}
END_TEST

START_TEST(frame_that_is_described_wrongly_is_an_error)
{
    rw_interpreter_frame frame = {"f", 0, RW_MAX_SPANS + 1, {{0}}};
    assert_fails(collect_frames(&frame, 1), RW_ERR_STACK, "f: ", "limit of 4");
    frame = (rw_interpreter_frame){"f", 0, 1, {{.type = RW_FLOAT}}};
    assert_fails(collect_frames(&frame, 1), RW_ERR_STACK, "f: ", "RW_REF");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("interpreter frames");
    tcase_add_loop_test(add_case(suite, "tagged"), tagged_slots_move_and_immediates_stay, 0,
                        TAGGINGS);
    TCase *tests = add_fixture_case(suite, "layouts");
    tcase_add_test(tests, tag_can_be_a_byte_beside_the_slot);
    tcase_add_test(tests, slots_can_run_downwards_under_the_hosts_own_bitmap);
    tcase_add_test(tests, narrow_slots_are_packed);
    tcase_add_test(tests, liveness_picks_each_frames_roots_by_its_position);
    tcase_add_test(tests, frame_that_is_described_wrongly_is_an_error);
    tcase_add_loop_test(tests, liveness_gives_the_roots_of_every_position_of_a_long_function,
                        RW_REF, RW_NARROW + 1);
    return suite;
}
