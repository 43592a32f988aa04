/* Tracked roots: which slots a scan reads, and what the verifier says of a missing barrier. */
#include "roots/scan/cards.h"
#include "roots/scan/state.h"
#include "tests/roots/scan/support/generations.h"
#include "tests/support/fixture.h"

#include <unistd.h>

enum { COUNT = 3000, WRITTEN = 1234 };

typedef enum holder { ARRAY, TABLE, STRONG, PINNED, WEAK, HOLDERS } holder;

static holder held_by;
static rw_word slots[COUNT];
static rw_handle handles[COUNT];
static rw_globals *globals;
static rw_code *code;
static rw_root_card *cards;

static rw_word *slot_at(size_t index)
{
    return held_by < STRONG ? &slots[index] : handles[index].slot;
}

static void store(size_t index, uintptr_t object)
{
    if (held_by < STRONG) {
        slots[index] = object;
        rw_root_barrier(cards, index);
    } else {
        rw_handle_store(handles[index], object);
    }
}

static void add_roots(holder chosen)
{
    rw_runtime *runtime = fixture.runtime;
    const uintptr_t old = new_object(false);
    held_by = chosen;
    for (size_t i = 0; i < COUNT; i++) {
        slots[i] = old;
        if (chosen >= STRONG)
            assert_quietly(rw_handle_create_tracked(runtime, (rw_handle_kind)(chosen - STRONG), old,
                                                    &handles[i], &error) == RW_OK);
    }
    if (chosen == ARRAY)
        assert_ok(rw_globals_add_tracked(runtime, slots, COUNT, RW_REF, &globals, &cards, &error));
    if (chosen == TABLE) {
        test_function made =
            begin_function(&fixture.code, (frame_description){"holder", .size = 16});
        emit_return(&fixture.code);
        code = register_body(&made);
        assert_ok(rw_code_set_tracked_roots(runtime, code, slots, COUNT, RW_REF, &cards, &error));
    }
}

/* Leaves every card clean. */
static void open_roots(collector_kind kind, holder chosen)
{
    open_generations(fixture.runtime, kind);
    add_roots(chosen);
    collect_objects(true);
}

/* How many slots a minor collection's scan would read. */
static size_t slots_to_read(void)
{
    const rw_root_group id = held_by == WEAK    ? RW_GROUP_WEAK
                             : held_by == TABLE ? RW_GROUP_CODE
                                                : RW_GROUP_GLOBALS;
    const rw_card_table *table = &fixture.runtime->scan->groups[id].cards;
    size_t count = 0;
    for (const rw_set_card *card = table->kept; card; card = card->link.next)
        count += RW_CARD_SLOTS;
    for (const rw_set_card *card = table->marked; card; card = card->link.next)
        count += RW_CARD_SLOTS;
    return rw_cards_hold(table) ? count : COUNT;
}

START_TEST(minor_collection_reads_only_the_card_that_was_written)
{
    open_roots((collector_kind)_i, _i % 2 ? ARRAY : STRONG);
    uintptr_t young = new_object(true);
    uint32_t number = number_at(young);
    store(WRITTEN, young);
    store(WRITTEN + 1, young);
    collect_objects(true);
    ck_assert_uint_eq(generations.met.roots_slot, RW_CARD_SLOTS);
    ck_assert_uint_eq(number_at(*slot_at(WRITTEN)), number);
    collect_objects(true);
    ck_assert_uint_eq(generations.met.roots_slot, 0);
    collect_objects(false);
    ck_assert_uint_eq(generations.met.roots_slot, COUNT);
    collect_objects(true);
    ck_assert_uint_eq(generations.met.roots_slot, 0);
}

/* A scope keeps the object alive for a weak handle. */
START_TEST(card_stays_marked_while_its_object_stays_young)
{
    open_roots(STICKY_BY_TEST, (holder)_i);
    rw_word object = new_object(true);
    rw_scope scope;
    rw_scope_open(fixture.stack, &scope, &object, 1, RW_REF);
    store(WRITTEN, object);
    for (int i = 0; i < 20; i++) {
        generations.survival_percent = i < 19 ? 100 : 0;
        ck_assert_uint_eq(slots_to_read(), RW_CARD_SLOTS);
        collect_objects(true);
        ck_assert_uint_eq(*slot_at(WRITTEN), object);
    }
    ck_assert_uint_eq(slots_to_read(), 0);
    assert_ok(rw_scope_close(fixture.stack, &scope, &error));
}

START_TEST(weak_handles_can_be_scanned_after_settling)
{
    open_roots((collector_kind)_i, WEAK);
    generations.scans_weak_last = true;
    for (int i = 0; i < 3; i++) {
        store(WRITTEN, new_object(true));
        collect_objects(true);
        ck_assert_uint_eq(*slot_at(WRITTEN), 0);
    }
    collect_objects(true);
    ck_assert_uint_eq(slots_to_read(), 0);
}

static void count_slots(void *count, const rw_batch *batch)
{
    *(size_t *)count += batch->count;
}

/* How many slots a scan reports. */
static size_t scan_with(rw_visitor visitor)
{
    size_t count = 0;
    visitor.visit = count_slots;
    visitor.context = &count;
    assert_quietly(rw_scan(fixture.runtime, &visitor, &error) == RW_OK);
    return count;
}

START_TEST(another_range_reads_every_card_and_then_is_the_young_one)
{
    open_roots(NURSERY_BY_RANGE, ARRAY);
    rw_visitor old_space = {.low = slots[0], .high = slots[0] + 1};
    for (int i = 0; i < 2; i++) {
        ck_assert_uint_eq(scan_with(old_space), COUNT);
        rw_settle(fixture.runtime);
    }
    collect_objects(true);
    ck_assert_uint_eq(slots_to_read(), 0);
}

/* The collector's own updates have no barrier. */
START_TEST(slot_that_a_full_scan_makes_young_is_found_with_or_without_settling)
{
    open_roots(NURSERY_BY_RANGE, ARRAY);
    ck_assert_uint_eq(scan_with((rw_visitor){0}), COUNT);
    slots[WRITTEN] = new_object(true);
    if (_i)
        rw_settle(fixture.runtime);
    ck_assert_uint_eq(scan_with(minor_visitor()), 1);
}

START_TEST(failed_scan_makes_the_promise_void)
{
    open_roots(STICKY_BY_PROMISE, ARRAY);
    store(WRITTEN, new_object(true));
    rw_scope bad;
    rw_checkpoint before = rw_stack_checkpoint(fixture.stack);
    rw_scope_open(fixture.stack, &bad, NULL, 0, RW_INT);
    rw_visitor visitor = minor_visitor();
    visitor.visit = ignore_batch;
    assert_fails(rw_scan(fixture.runtime, &visitor, &error), RW_ERR_STACK, "scope");
    rw_settle(fixture.runtime);
    rw_stack_drop(fixture.stack, before);
    ck_assert_uint_eq(scan_with(minor_visitor()), RW_CARD_SLOTS);
}

START_TEST(refused_scan_makes_the_promise_void)
{
    rw_runtime *runtime = fixture.runtime;
    const rw_visitor bad = {0}, good = {.visit = ignore_batch};
    open_roots(STICKY_BY_PROMISE, ARRAY);
    store(WRITTEN, new_object(true));
    scan_with(minor_visitor());
    rw_status status = _i == 0   ? rw_scan(runtime, &bad, &error)
                       : _i == 1 ? rw_scan_stack(fixture.stack, &bad, &error)
                                 : rw_scan_part(runtime, RW_GROUP_CODE, 1, 1, &good, &error);
    ck_assert_int_eq(status, RW_ERR_USAGE);
    rw_settle(runtime);
    ck_assert_uint_eq(scan_with(minor_visitor()), RW_CARD_SLOTS);
}

START_TEST(later_scan_can_withdraw_the_promise)
{
    open_roots(LARGE_BY_RANGE_TEST_AND_PROMISE, ARRAY);
    store(WRITTEN, new_object(true));
    rw_visitor visitor = minor_visitor();
    ck_assert_uint_eq(scan_with(visitor), 1);
    visitor.promotes_all = false;
    ck_assert_uint_eq(scan_with(visitor), 1);
    rw_settle(fixture.runtime);
    ck_assert_uint_eq(scan_with(visitor), 1);
}

static void collect_in_child(void)
{
    uint32_t number = number_at(slots[WRITTEN]);
    collect_objects(true);
    assert_quietly(number_at(slots[WRITTEN]) == number && slots_to_read() == 0);
}

START_TEST(child_finds_a_store_whose_barrier_the_fork_cut_off)
{
    open_roots(NURSERY_BY_RANGE, ARRAY);
    slots[WRITTEN] = new_object(true);
    in_child(fork(), collect_in_child);
}

static void clear_weak_handle_in_child(void)
{
    collect_objects(true);
    assert_quietly(*slot_at(WRITTEN) == 0);
}

/* A weak scan that follows settling leaves its promise on the card until the next collection. */
START_TEST(child_trusts_no_promise_that_was_made_before_the_fork)
{
    open_roots(STICKY_BY_PROMISE, WEAK);
    generations.scans_weak_last = true;
    store(WRITTEN, new_object(true));
    collect_objects(true);
    *slot_at(WRITTEN) = new_object(true);
    in_child(fork(), clear_weak_handle_in_child);
}

START_TEST(roots_can_be_removed_while_their_cards_are_marked)
{
    open_roots(NURSERY_BY_RANGE, (holder)_i);
    static rw_word other;
    rw_root_card *others_cards;
    assert_ok(
        rw_globals_add_tracked(fixture.runtime, &other, 1, RW_REF, NULL, &others_cards, &error));
    collect_objects(true);
    store(0, new_object(true));
    other = new_object(true);
    rw_root_barrier(others_cards, 0);
    store(WRITTEN, new_object(true));
    rw_globals_remove(fixture.runtime, held_by == ARRAY ? globals : NULL);
    rw_code_unregister(fixture.runtime, held_by == TABLE ? code : NULL);
    for (size_t i = 0; i < COUNT && held_by >= STRONG; i++)
        assert_quietly(rw_handle_destroy(fixture.runtime, handles[i], &error) == RW_OK);
    ck_assert_uint_eq(slots_to_read(), held_by == TABLE || held_by == WEAK ? 0 : RW_CARD_SLOTS);
    ck_assert_uint_eq(scan_with(minor_visitor()), 1);
}

START_TEST(only_blocks_with_a_live_handle_are_scanned)
{
    enum { APART = 1000 };
    const rw_set_group *group = &fixture.runtime->scan->groups[RW_GROUP_GLOBALS];
    size_t calls = 0;
    for (int round = 0; round < 2; round++) {
        calls = fixture.allocator.calls;
        for (size_t i = 0; i < COUNT; i++)
            if (round == 0 || i % APART)
                assert_quietly((_i ? rw_handle_create_tracked
                                   : rw_handle_create)(fixture.runtime, RW_HANDLE_STRONG, 8,
                                                       &handles[i], &error) == RW_OK);
        for (size_t i = 0; i < COUNT; i++)
            if (i % APART)
                assert_quietly(rw_handle_destroy(fixture.runtime, handles[i], &error) == RW_OK);
        ck_assert_uint_eq((_i ? group->tracked : group->untracked).small.count, COUNT / APART);
        ck_assert_uint_eq(scan_with((rw_visitor){0}), COUNT / APART);
    }
    ck_assert_uint_eq(fixture.allocator.calls, calls);
    assert_fails(rw_handle_destroy(fixture.runtime, handles[APART / 2], &error), RW_ERR_USAGE,
                 "destroyed already");
}

START_TEST(narrow_slots_have_cards_too)
{
    static uint32_t narrow[COUNT];
    const rw_visitor young = {.low = old_address(1), .high = old_address(2)};
    assert_ok(
        rw_globals_add_tracked(fixture.runtime, narrow, COUNT, RW_NARROW, NULL, &cards, &error));
    ck_assert_uint_eq(scan_with(young), 0);
    rw_settle(fixture.runtime);
    narrow[0] = narrow[COUNT - 1] = (uint32_t)encode(RW_NARROW, old_address(1), 0);
    rw_root_barrier(cards, COUNT - 1);
    for (int i = 0; i < 2; i++) {
        ck_assert_uint_eq(scan_with(young), 1);
        rw_settle(fixture.runtime);
    }
}

START_TEST(verifier_names_the_set_and_slot_that_missed_the_barrier)
{
    static const char *const phrases[HOLDERS][2] = {
        [ARRAY] = {"(slot 1234 of the array at 0x", "rw_root_barrier"},
        [TABLE] = {"(slot 1234 of the table of holder)", "rw_root_barrier"},
        [STRONG] = {"the strong handle at 0x", "rw_handle_store"},
        [PINNED] = {"the pinned handle at 0x", "rw_handle_store"},
        [WEAK] = {"the weak handle at 0x", "rw_handle_store"},
    };
    open_roots((collector_kind)(_i / HOLDERS), (holder)(_i % HOLDERS));
    verify_generations();
    *slot_at(WRITTEN) = new_object(false);
    assert_ok(rw_verify(generations.verifier, &error));
    *slot_at(WRITTEN) = new_object(true);
    assert_fails(rw_verify(generations.verifier, &error), RW_ERR_USAGE, phrases[held_by][0],
                 phrases[held_by][1]);
    store(WRITTEN, *slot_at(WRITTEN));
    assert_ok(rw_verify(generations.verifier, &error));
    ck_assert_uint_eq(slots_to_read(), RW_CARD_SLOTS);
}

static bool all_are_young(void *context, uintptr_t address, rw_type type)
{
    (void)context, (void)address, (void)type;
    return true;
}

START_TEST(verifier_allows_a_test_that_calls_old_objects_young)
{
    open_roots(STICKY_BY_PROMISE, ARRAY);
    verify_generations();
    scan_with((rw_visitor){.is_young = all_are_young, .promotes_all = true});
    rw_settle(fixture.runtime);
    ck_assert_uint_eq(slots_to_read(), 0);
    assert_ok(rw_verify(generations.verifier, &error));
    slots[WRITTEN] = new_object(true);
    assert_fails(rw_verify(generations.verifier, &error), RW_ERR_USAGE, "slot 1234");
}

START_TEST(unknown_group_or_part_is_refused)
{
    const rw_visitor visitor = {.visit = ignore_batch};
    assert_fails(rw_scan_part(fixture.runtime, (rw_root_group)3, 0, 1, &visitor, &error),
                 RW_ERR_USAGE, "group 3 is unknown");
    assert_fails(rw_scan_part(fixture.runtime, RW_GROUP_CODE, 2, 2, &visitor, &error), RW_ERR_USAGE,
                 "no part 2 of 2");
}

static void close_all(void)
{
    close_generations();
    close_fixture();
}

static void open_all(void)
{
    open_fixture(LOW_BITS);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("tracked roots");
    TCase *tests = add_case(suite, "tracked");
    tcase_add_checked_fixture(tests, open_all, close_all);
    tcase_add_loop_test(tests, minor_collection_reads_only_the_card_that_was_written, 0,
                        COLLECTOR_KINDS);
    tcase_add_loop_test(tests, card_stays_marked_while_its_object_stays_young, 0, HOLDERS);
    tcase_add_loop_test(tests, weak_handles_can_be_scanned_after_settling, 0, COLLECTOR_KINDS);
    tcase_add_test(tests, another_range_reads_every_card_and_then_is_the_young_one);
    tcase_add_loop_test(tests, slot_that_a_full_scan_makes_young_is_found_with_or_without_settling,
                        0, 2);
    tcase_add_test(tests, failed_scan_makes_the_promise_void);
    tcase_add_loop_test(tests, refused_scan_makes_the_promise_void, 0, 3);
    tcase_add_test(tests, later_scan_can_withdraw_the_promise);
    tcase_add_test(tests, child_finds_a_store_whose_barrier_the_fork_cut_off);
    tcase_add_test(tests, child_trusts_no_promise_that_was_made_before_the_fork);
    tcase_add_loop_test(tests, roots_can_be_removed_while_their_cards_are_marked, 0, HOLDERS);
    tcase_add_loop_test(tests, only_blocks_with_a_live_handle_are_scanned, 0, 2);
    tcase_add_test(tests, narrow_slots_have_cards_too);
    tcase_add_loop_test(tests, verifier_names_the_set_and_slot_that_missed_the_barrier, 0,
                        HOLDERS * (int)COLLECTOR_KINDS);
    tcase_add_test(tests, verifier_allows_a_test_that_calls_old_objects_young);
    tcase_add_test(tests, unknown_group_or_part_is_refused);
    return suite;
}
