/* How collections find roots, and what a failed scan leaves behind. */
#include "tests/gc/support/heap_fixture.h"
#include "tests/machine/code.h"

static heap_fixture f;

/* A compiled run of two frames, laid out as machine code would leave them. The newer frame holds a
 * root and a pointer derived from it. */
static struct {
    rw_word return_slot;
    rw_word base, derived, return_to_older;
    rw_word older_slots[2], return_to_entry;
    rw_entry_record entry;
    rw_exit_record exit;
} run;

static const uint8_t code[32];

enum { NEWER_RETURN = 8, OLDER_RETURN = 16, UNMAPPED_RETURN = 24 };

static void register_code(void)
{
    rw_builder *builder = rw_builder_create(NULL);
    rw_builder_safepoint(builder, NEWER_RETURN, 0);
    rw_builder_root(builder, rw_in_slot(RW_FRAME_BASE, -24), RW_REF);
    rw_builder_derived(builder, rw_in_slot(RW_FRAME_BASE, -16), rw_in_slot(RW_FRAME_BASE, -24));
    rw_builder_safepoint(builder, OLDER_RETURN, 0);
    rw_body body = {
        .name = "walker",
        .size = sizeof code,
        .step = {.base_register = machine.sp,
                 .base_offset = 24,
                 .frame_size = 24,
                 .return_offset = -8},
    };
    rw_map *map;
    assert_ok(rw_builder_finish(builder, &body, &map, &error));
    assert_ok(rw_code_register(f.runtime, code, map, NULL, &error));
    rw_map_destroy(map);
    rw_builder_destroy(builder);
}

static void push_run(cell *base)
{
    register_code();
    run.return_slot = (rw_word)&code[NEWER_RETURN];
    run.base = (rw_word)base;
    run.derived = (rw_word)&base->value;
    run.return_to_older = (rw_word)&code[OLDER_RETURN];
    run.entry.sp = (rw_word)(&run.return_to_entry + 1);
    run.exit.sp = (rw_word)&run.base;
    run.exit.return_slot = &run.return_slot;
    run.exit.saved = machine.callee_saved;
    rw_record_push(f.stack, &run.entry.record, RW_FRAME_ENTRY);
    rw_record_push(f.stack, &run.exit.record, RW_FRAME_EXIT);
}

static void check_run(rw_word value)
{
    ck_assert_uint_eq(run.derived, (rw_word) & ((cell *)run.base)->value);
    ck_assert_uint_eq(*(rw_word *)run.derived, value);
}

START_TEST(derived_pointer_follows_its_base)
{
    open_heap(&f, (rw_heap_options){0});
    cell *before = new_cell(&f, 7);
    push_run(before);
    collect(&f, (rw_collection)_i);
    ck_assert_uint_ne(run.base, (rw_word)before);
    check_run(7);
    ck_assert_uint_eq(stats(&f).scan.frames_compiled, 2);
    ck_assert_uint_eq(stats(&f).scan.roots_derived, 1);
    close_heap(&f);
}
END_TEST

START_TEST(missing_map_fails_the_collection_and_moves_nothing)
{
    open_heap(&f, (rw_heap_options){.stress = (rw_stress)(_i / COLLECTION_KINDS)});
    rw_collection collection = (rw_collection)(_i % COLLECTION_KINDS);
    build_list(&f, 0, 10);
    cell *before = f.roots[0].cell;
    push_run(before);
    uint64_t done = collections(&f);
    run.return_to_older = (rw_word)&code[UNMAPPED_RETURN];
    assert_fails(rw_heap_collect(f.heap, collection, &error), RW_ERR_NO_MAP, "walker");
    ck_assert_ptr_eq(f.roots[0].cell, before);
    ck_assert_uint_eq(collections(&f), done);
    check_list(before, 10);
    check_run(9);

    run.return_to_older = (rw_word)&code[OLDER_RETURN];
    collect(&f, collection);
    ck_assert_ptr_ne(f.roots[0].cell, before);
    check_list(f.roots[0].cell, 10);
    check_run(9);
    close_heap(&f);
}
END_TEST

START_TEST(missing_map_fails_the_allocation_that_collects)
{
    open_heap(&f, (rw_heap_options){.stress = (rw_stress)_i, .nursery_size = RW_MAX_SMALL_OBJECT});
    push_run(new_cell(&f, 7));
    run.return_to_older = (rw_word)&code[UNMAPPED_RETURN];
    assert_fails(try_allocate(&f, &f.bytes_class, RW_MAX_SMALL_OBJECT - 8), RW_ERR_NO_MAP,
                 "walker");
    run.return_to_older = (rw_word)&code[OLDER_RETURN];
    assert_ok(try_allocate(&f, &f.bytes_class, RW_MAX_SMALL_OBJECT - 8));
    check_run(7);
    close_heap(&f);
}
END_TEST

START_TEST(narrow_root_is_refused_and_moves_nothing)
{
    open_heap(&f, (rw_heap_options){0});
    build_list(&f, 0, 10);
    cell *before = f.roots[0].cell;
    uint32_t narrow = 1;
    rw_scope scope;
    rw_scope_open(f.stack, &scope, &narrow, 1, RW_NARROW);
    assert_fails(rw_heap_collect(f.heap, RW_COLLECT_FULL, &error), RW_ERR_USAGE, "RW_NARROW");
    ck_assert_ptr_eq(f.roots[0].cell, before);
    assert_ok(rw_scope_close(f.stack, &scope, &error));
    collect(&f, RW_COLLECT_FULL);
    check_list(f.roots[0].cell, 10);
    close_heap(&f);
}
END_TEST

START_TEST(any_number_of_roots_are_updated_and_counted_once)
{
    static const size_t counts[] = {10, 1024, 1025, 20000};
    static cell *held[20000];
    size_t count = counts[_i / 4];
    open_heap(&f, (rw_heap_options){0});
    for (size_t i = 0; i < count; i++) {
        new_cell(&f, 0);
        held[i] = new_cell(&f, i);
    }
    rw_scope scope;
    rw_scope_open(f.stack, &scope, held, count, _i / 2 % 2 ? RW_TAGGED : RW_REF);
    rw_scan_stats met = {0};
    rw_visitor once = {.visit = ignore_batch, .stats = &met};
    assert_ok(rw_scan(f.runtime, &once, &error));
    rw_settle(f.runtime);

    collect(&f, (rw_collection)(_i % COLLECTION_KINDS));
    ck_assert_uint_eq(stats(&f).scan.roots_slot, met.roots_slot);
    ck_assert_uint_eq(stats(&f).objects_moved, count);
    for (size_t i = 0; i < count; i++)
        require((uintptr_t)held[i] - f.mutator->young_start >= f.mutator->young_size &&
                held[i]->value == i);
    close_heap(&f);
}
END_TEST

typedef struct counted_run {
    rw_interpreter_record record;
    rw_span span;
    size_t walks;
} counted_run;

static void *describe_counting(const rw_interpreter_record *record, void *newer,
                               rw_interpreter_frame *frame)
{
    counted_run *counted = (counted_run *)record;
    counted->walks += !newer;
    *frame = (rw_interpreter_frame){.span_count = 1, .spans = {counted->span}};
    return newer ? NULL : counted;
}

START_TEST(a_collection_walks_once_unless_the_allocator_refuses_its_log)
{
    enum { COUNT = 3000 };
    static cell *held[COUNT], *before[COUNT];
    bool refuses = _i / 4;
    open_heap(&f, (rw_heap_options){.uses_watermarks = _i / 2 % 2});
    for (size_t i = 0; i < COUNT; i++) {
        new_cell(&f, 0);
        before[i] = held[i] = new_cell(&f, i);
    }
    counted_run counted = {.span = {held, .count = COUNT, .type = RW_REF}};
    rw_interpreter_open(f.stack, &counted.record, describe_counting, true);
    if (refuses)
        refuse_next(&f);
    collect(&f, (rw_collection)(_i % COLLECTION_KINDS));
    ck_assert(refuses ? counted.walks > 1 : counted.walks == 1);
    for (size_t i = 0; i < COUNT; i++)
        require(held[i] != before[i] && held[i]->value == i);
    close_heap(&f);
}
END_TEST

typedef struct sighting {
    rw_heap_event event;
    rw_collection collection;
    rw_word base;
} sighting;

static sighting sightings[2];

static void observe(void *context, rw_heap_event event, rw_collection collection)
{
    size_t *count = context;
    sightings[(*count)++ % 2] = (sighting){event, collection, run.base};
    check_run(7);
    assert_fails(try_allocate(&f, &f.cell_class, 0), RW_ERR_USAGE, "under way");
    assert_fails(rw_heap_collect(f.heap, RW_COLLECT_FULL, &error), RW_ERR_USAGE, "under way");
}

START_TEST(observer_sees_settled_stacks_and_cannot_allocate)
{
    size_t count = 0;
    open_heap(&f, (rw_heap_options){.observe = observe, .context = &count});
    push_run(new_cell(&f, 7));
    collect(&f, (rw_collection)_i);
    ck_assert_uint_eq(count, 2);
    ck_assert(sightings[0].event == RW_BEFORE_COLLECTION);
    ck_assert(sightings[1].event == RW_AFTER_COLLECTION);
    ck_assert_int_eq(sightings[0].collection, _i);
    ck_assert_uint_ne(sightings[0].base, sightings[1].base);

    run.return_to_older = (rw_word)&code[UNMAPPED_RETURN];
    ck_assert_int_eq(rw_heap_collect(f.heap, (rw_collection)_i, NULL), RW_ERR_NO_MAP);
    ck_assert_uint_eq(count, 4);
    close_heap(&f);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gc roots");
    TCase *tests = add_case(suite, "roots");
    tcase_add_loop_test(tests, derived_pointer_follows_its_base, 0, COLLECTION_KINDS);
    tcase_add_loop_test(tests, missing_map_fails_the_collection_and_moves_nothing, 0,
                        STRESS_MODES * COLLECTION_KINDS);
    tcase_add_loop_test(tests, missing_map_fails_the_allocation_that_collects, 0, STRESS_MODES);
    tcase_add_test(tests, narrow_root_is_refused_and_moves_nothing);
    tcase_add_loop_test(tests, any_number_of_roots_are_updated_and_counted_once, 0, 16);
    tcase_add_loop_test(tests, a_collection_walks_once_unless_the_allocator_refuses_its_log, 0, 8);
    tcase_add_loop_test(tests, observer_sees_settled_stacks_and_cannot_allocate, 0,
                        COLLECTION_KINDS);
    return suite;
}
