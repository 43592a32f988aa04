/* What a deoptimisation captures: values of every kind, and removed objects. */
#include "tests/roots/deopt/support/chain.h"

enum { WORD = sizeof(rw_word), SLOTS = 6, SIZE = (SLOTS + 2) * WORD, RETURNED = 42 };

static rw_value values[128];
static uint32_t value_count;
static rw_word slots[SLOTS];
static void (*inspect)(rw_deopt *deopt);
static int deoptimisations;

static rw_location slot(int32_t index)
{
    return rw_in_slot(machine.sp, index * WORD);
}

static void add(rw_value value)
{
    ck_assert_uint_lt(value_count, sizeof values / sizeof *values);
    values[value_count++] = value;
}

static void add_local(rw_value_kind kind, rw_type type, uint32_t size, rw_location location)
{
    add((rw_value){kind, type, size, location, .index = value_count});
}

static void on_deopt(rw_stack *stack, rw_deopt *deopt, rw_result *result)
{
    (void)stack;
    deoptimisations++;
    if (!deopt->failure)
        trace_or_fail();
    inspect(deopt);
    result->integers[0] = RETURNED;
}

static rw_cursor stopped_frame(void)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    ck_assert(rw_cursor_next(&cursor, &error) && rw_cursor_next(&cursor, &error));
    return cursor;
}

static void mark_at_poll(rw_stack *stack, rw_exit_record *record)
{
    ck_assert_ptr_eq(stack->top, record);
    rw_cursor cursor = stopped_frame();
    assert_ok(rw_frame_mark(&cursor, 1, &error));
}

static rw_word float_bits(rw_register reg)
{
    return UINT64_C(0x4000000000000000) + reg;
}

/* Each general register that is a value has the object with its number plus 1. */
static void emit_contents(code_buffer *code)
{
    for (uint32_t i = 0; i < machine.float_count; i++) {
        rw_register reg = (rw_register)(machine.first_float + i);
        emit_constant(code, machine.count, float_bits(reg));
        emit_store(code, machine.count, machine.sp, 0);
        emit_load(code, reg, machine.sp, 0);
    }
    for (int32_t i = 0; i < SLOTS; i++) {
        emit_constant(code, machine.count, slots[i]);
        emit_store(code, machine.count, machine.sp, i * WORD);
    }
    for (const rw_value *value = values; value < values + value_count; value++)
        if (value->kind == RW_VALUE_STORED && !value->location.is_slot &&
            value->location.reg < machine.first_float)
            emit_constant(code, value->location.reg, old_address(value->location.reg + 1U));
}

/* Runs a frame with the values so far, which stops at `stub`, and returns 0 if it goes on. */
static rw_word run(void (*stub)(void), const void *target, bool has_safepoint)
{
    code_buffer *code = &fixture.code;
    test_function made = open_function(code, (frame_description){"valued", .size = SIZE});
    emit_contents(code);
    if (target)
        emit_stub_call(code, stub, target, 0);
    else
        emit_call(code, (const void *)stub);
    if (has_safepoint)
        add_safepoint(&made);
    for (uint32_t i = 0; i < value_count; i++)
        rw_builder_value(made.builder, &values[i]);
    emit_constant(code, machine.results[0], 0);
    emit_epilogue(&made);
    register_body(&made);
    code_seal(code);
    fixture.deoptimize = on_deopt;
    if (stub == rw_poll_stub)
        fixture.stack->poll = must_run(mark_at_poll);
    return rw_enter(fixture.stack, code->start, NULL, NULL).integers[0];
}

static void deoptimise(bool is_lazy, void (*inspector)(rw_deopt *deopt))
{
    inspect = inspector;
    ck_assert_uint_eq(run(is_lazy ? rw_poll_stub : rw_guard_stub, NULL, true), RETURNED);
    ck_assert_int_eq(deoptimisations, 1);
}

static void check_registers(rw_deopt *deopt)
{
    ck_assert(deopt->level_count == 1 && deopt->levels[0].local_count == value_count);
    for (uint32_t i = 0; i < value_count; i++) {
        rw_register reg = values[i].location.reg;
        rw_word expected = values[i].type == RW_FLOAT ? float_bits(reg)
                           : values[i].type == RW_REF ? new_address(reg + 1U)
                                                      : old_address(reg + 1U);
        ck_assert_uint_eq(deopt->levels[0].locals[i].word, expected);
    }
}

START_TEST(every_general_and_float_register_is_captured)
{
    for (rw_register reg = 0; reg < 32; reg++)
        if (machine.polled >> reg & 1)
            add_local(RW_VALUE_STORED, _i / 2 ? RW_REF : RW_INT, WORD, rw_in_register(reg));
    for (uint32_t i = 0; i < machine.float_count; i++)
        add_local(RW_VALUE_STORED, RW_FLOAT, WORD,
                  rw_in_register((rw_register)(machine.first_float + i)));
    deoptimise(_i % 2, check_registers);
}
END_TEST

static void check_slots(rw_deopt *deopt)
{
    const rw_captured *locals = deopt->levels[0].locals;
    ck_assert_uint_eq(locals[0].word, encode(RW_TAGGED, new_address(1), 1));
    ck_assert_uint_eq(locals[1].word, immediate(2));
    ck_assert_uint_eq(locals[2].word, encode(RW_NARROW, new_address(3), 0));
    ck_assert_uint_eq(locals[3].word, 0xffff);
    ck_assert_uint_eq(*(const rw_word *)locals[4].word, slots[3]);
    ck_assert_mem_eq((const void *)locals[5].word, &slots[4], 2 * sizeof *slots);
    ck_assert(locals[6].word == UINT64_MAX - 1 && locals[6].type == RW_FLOAT);
}

START_TEST(slots_of_every_type_and_width_are_captured)
{
    slots[0] = encode(RW_TAGGED, old_address(1), 1);
    slots[1] = immediate(2);
    slots[2] = UINT64_MAX << 32 | encode(RW_NARROW, old_address(3), 0);
    slots[3] = UINT64_MAX;
    slots[4] = 11;
    slots[5] = 12;
    add_local(RW_VALUE_STORED, RW_TAGGED, WORD, slot(0));
    add_local(RW_VALUE_STORED, RW_TAGGED, WORD, slot(1));
    add_local(RW_VALUE_STORED, RW_NARROW, 4, slot(2));
    add_local(RW_VALUE_STORED, RW_INT, 2, slot(3));
    add_local(RW_VALUE_ADDRESS, RW_INT, WORD, slot(3));
    add_local(RW_VALUE_STORED, RW_INT, 2 * WORD, slot(4));
    add((rw_value){RW_VALUE_CONSTANT, RW_FLOAT, WORD, .constant = UINT64_MAX - 1, .index = 6});
    deoptimise(_i, check_slots);
}
END_TEST

/* The class of a removed object is the number of the object that stands for it. */
enum { FIRST_CLASS = 100, RING = 3, NEXT = 0, PAYLOAD = 5, LOCKED = 1 };

static struct {
    uint32_t allocations, failing_allocation, stores;
    rw_word fields[RING][PAYLOAD + 1];
} heap;

static uintptr_t allocate_object(void *context, uint64_t object_class)
{
    ck_assert(context == &heap && heap.stores == 0);
    trace_or_fail();
    return ++heap.allocations == heap.failing_allocation ? 0 : address_of((uint32_t)object_class);
}

static void store_field(void *context, uintptr_t object, const rw_captured *field)
{
    ck_assert(context == &heap && object == address_of(FIRST_CLASS + field->value->owner));
    heap.fields[field->value->owner][field->value->index] = field->word;
    heap.stores++;
}

static const rw_materializer materializer = {
    .allocate = allocate_object, .store = store_field, .context = &heap};

/* A ring of objects, each with a real one as its payload. A local and a monitor lead into it. */
static void add_ring(void)
{
    for (uint32_t i = 0; i < RING; i++) {
        slots[i] = old_address(1 + i);
        add((rw_value){RW_VALUE_CONSTANT,
                       RW_INT,
                       WORD,
                       {0},
                       .constant = FIRST_CLASS + i,
                       .role = RW_ROLE_CLASS,
                       .owner = i,
                       .index = 0});
        add((rw_value){RW_VALUE_REMOVED,
                       RW_REF,
                       WORD,
                       {0},
                       .constant = (i + 1) % RING,
                       .role = RW_ROLE_FIELD,
                       .owner = i,
                       .index = NEXT});
        add((rw_value){RW_VALUE_STORED, RW_REF, WORD, slot((int32_t)i), .role = RW_ROLE_FIELD,
                       .owner = i, .index = PAYLOAD});
    }
    add((rw_value){RW_VALUE_REMOVED, RW_REF, WORD, .constant = 2});
    add((rw_value){RW_VALUE_REMOVED, RW_REF, WORD, .constant = 2, .index = 1});
    add((rw_value){RW_VALUE_STORED, RW_REF, WORD, slot(0), .role = RW_ROLE_MONITOR});
    add((rw_value){RW_VALUE_REMOVED,
                   RW_REF,
                   WORD,
                   {0},
                   .constant = LOCKED,
                   .role = RW_ROLE_MONITOR,
                   .index = 1});
}

static void make_ring(rw_deopt *deopt)
{
    const rw_deopt_level *level = &deopt->levels[0];
    ck_assert(level->local_count == 2 && level->monitor_count == 2 && !level->locals[0].word);
    assert_ok(rw_deopt_materialize(deopt, &materializer, &error));
    ck_assert_uint_eq(heap.stores, (size_t)2 * RING);
    for (uint32_t i = 0; i < RING; i++) {
        ck_assert_uint_eq(heap.fields[i][NEXT], address_of(FIRST_CLASS + (i + 1) % RING));
        ck_assert_uint_eq(heap.fields[i][PAYLOAD], address_of(1 + i));
    }
    trace_or_fail();
    ck_assert_uint_eq(level->locals[0].word, address_of(FIRST_CLASS + 2));
    ck_assert_uint_eq(level->locals[1].word,
                      address_of(level->locals[1].is_written ? 9 : FIRST_CLASS + 2));
    ck_assert_uint_eq(level->monitors[1].word, address_of(FIRST_CLASS + LOCKED));
}

START_TEST(ring_of_removed_objects_is_made_while_everything_moves)
{
    add_ring();
    deoptimise(_i, make_ring);
    ck_assert_uint_eq(heap.allocations, RING);
}
END_TEST

static void fail_then_make_ring(rw_deopt *deopt)
{
    assert_fails(rw_deopt_materialize(deopt, &materializer, &error), RW_ERR_MEMORY,
                 "valued: a removed object of class 10");
    const rw_captured *monitors = deopt->levels[0].monitors;
    ck_assert(heap.stores == 0 && monitors[0].word == address_of(1) && !monitors[1].word);
    make_ring(deopt);
}

START_TEST(failure_to_allocate_leaves_the_monitors_listed_and_can_be_retried)
{
    heap.failing_allocation = (uint32_t)_i;
    add_ring();
    deoptimise(true, fail_then_make_ring);
    ck_assert_uint_eq(heap.allocations, RING + 1);
}
END_TEST

static void overwrite_removed(void)
{
    rw_cursor cursor = stopped_frame();
    rw_frame_value value;
    assert_ok(rw_frame_read_local(&cursor, 1, &value, &error));
    ck_assert(value.is_removed && !value.is_dead && !value.bits);
    assert_ok(rw_frame_write_local(&cursor, 1, address_of(9), &error));
    assert_ok(rw_frame_read_local(&cursor, 1, &value, &error));
    ck_assert(!value.is_removed && value.bits == address_of(9));
}

static void make_ring_with_a_write(rw_deopt *deopt)
{
    ck_assert(deopt->levels[0].locals[1].is_written);
    make_ring(deopt);
}

START_TEST(local_that_is_written_no_longer_refers_to_its_removed_object)
{
    add_ring();
    inspect = make_ring_with_a_write;
    ck_assert_uint_eq(run(rw_exit_stub, (const void *)overwrite_removed, true), RETURNED);
}
END_TEST

static void try_to_mark_and_write(void)
{
    rw_cursor cursor = stopped_frame();
    assert_fails(rw_frame_mark(&cursor, 1, &error), RW_ERR_STACK, "valued+0x",
                 rw_register_name(machine.first_float));
    assert_fails(rw_frame_write_local(&cursor, 1, 0, &error), RW_ERR_USAGE, "wider than a word");
}

START_TEST(frame_with_a_value_in_a_lost_register_cannot_be_marked)
{
    add_local(RW_VALUE_STORED, RW_FLOAT, WORD, rw_in_register(machine.first_float));
    add_local(RW_VALUE_STORED, RW_INT, 2 * WORD, slot(0));
    ck_assert_uint_eq(run(rw_exit_stub, (const void *)try_to_mark_and_write, true), 0);
}
END_TEST

static void expect_failure(rw_deopt *deopt)
{
    ck_assert(deopt->failure && deopt->level_count == 0);
    error = *deopt->failure;
    assert_fails(error.status, RW_ERR_NO_MAP, "valued+0x", "no stack map");
}

START_TEST(guard_without_a_safepoint_is_reported_and_returns)
{
    inspect = expect_failure;
    ck_assert_uint_eq(run(rw_guard_stub, NULL, false), 0);
    ck_assert_int_eq(deoptimisations, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("deoptimisation values");
    TCase *tests = add_chain_case(suite, "values");
    tcase_add_loop_test(tests, every_general_and_float_register_is_captured, 0, 4);
    tcase_add_loop_test(tests, slots_of_every_type_and_width_are_captured, 0, 2);
    tcase_add_loop_test(tests, ring_of_removed_objects_is_made_while_everything_moves, 0, 2);
    tcase_add_loop_test(tests, failure_to_allocate_leaves_the_monitors_listed_and_can_be_retried, 1,
                        RING + 1);
    tcase_add_test(tests, local_that_is_written_no_longer_refers_to_its_removed_object);
    tcase_add_test(tests, frame_with_a_value_in_a_lost_register_cannot_be_marked);
    tcase_add_test(tests, guard_without_a_safepoint_is_reported_and_returns);
    return suite;
}
