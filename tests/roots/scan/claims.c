/* When a stack can be claimed again. */
#include "tests/support/workers.h"

static void *claim(void *was_claimed)
{
    *(bool *)was_claimed = rw_stack_claim(fixture.stack);
    return NULL;
}

static bool claim_in_a_new_thread(void)
{
    pthread_t other;
    bool was_claimed;
    ck_assert_int_eq(pthread_create(&other, NULL, claim, &was_claimed), 0);
    pthread_join(other, NULL);
    return was_claimed;
}

static rw_status scan_globals(void)
{
    return rw_scan_globals(fixture.runtime, &(rw_visitor){.visit = ignore_batch}, &error);
}

static rw_stack *make_owned_fiber(void)
{
    return make_fiber((rw_fiber_options){.start = (const void *)claim, .is_owned = true});
}

/* How a collection that never calls rw_settle begins. */
typedef enum beginning {
    BY_A_CLAIM,
    BY_A_WORKERS_CLAIM,
    BY_A_SCAN,
    BY_GLOBALS,
    BY_A_STOP,
    BEGINNINGS
} beginning;

START_TEST(a_collector_that_only_settles_each_stack_can_claim_them_once_in_every_collection)
{
    rw_stack *fiber = make_owned_fiber();
    for (int collection = 0; collection < 3; collection++) {
        if (_i == BY_A_CLAIM || _i == BY_A_WORKERS_CLAIM)
            ck_assert(_i == BY_A_CLAIM ? rw_stack_claim(fixture.stack) : claim_in_a_new_thread());
        else if (_i == BY_A_SCAN)
            assert_ok(rw_scan_stack(fixture.stack, &(rw_visitor){.visit = ignore_batch}, &error));
        else
            assert_ok(_i == BY_GLOBALS ? scan_globals()
                                       : rw_world_stop(fixture.runtime, 0, &error));
        ck_assert(rw_stack_claim(fiber));
        rw_settle_stack(fiber);
        ck_assert(!rw_stack_claim(fiber));
        rw_settle_stack(fixture.stack);
        rw_world_resume(fixture.runtime);
    }
}
END_TEST

/* The other thread is a late worker in one case, and begins the next collection in the other. */
START_TEST(a_stack_that_one_worker_has_finished_is_refused_to_another_but_never_skipped_silently)
{
    assert_ok(scan_globals());
    ck_assert(rw_stack_claim(fixture.stack));
    rw_settle_stack(fixture.stack);
    ck_assert(!claim_in_a_new_thread());
    if (_i)
        assert_fails(scan_globals(), RW_ERR_USAGE, "still claimed", "rw_settle");
    rw_settle(fixture.runtime);
    assert_ok(scan_globals());
    ck_assert(claim_in_a_new_thread());
}
END_TEST

static uint64_t fibers_scanned(void)
{
    rw_scan_stats met = {0};
    assert_ok(rw_scan(fixture.runtime, &(rw_visitor){ignore_batch, .stats = &met}, &error));
    return met.fibers_scanned;
}

START_TEST(a_claimed_fiber_is_scanned_until_the_collection_ends_even_if_it_has_been_settled)
{
    rw_stack *fiber = make_owned_fiber();
    ck_assert(rw_stack_claim(fiber));
    rw_settle_stack(fiber);
    ck_assert_uint_eq(fibers_scanned(), 1);
    rw_settle(fixture.runtime);
    ck_assert_uint_eq(fibers_scanned(), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("claims");
    TCase *tests = add_threaded_case(suite, "claims");
    tcase_add_loop_test(
        tests, a_collector_that_only_settles_each_stack_can_claim_them_once_in_every_collection, 0,
        BEGINNINGS);
    tcase_add_loop_test(
        tests,
        a_stack_that_one_worker_has_finished_is_refused_to_another_but_never_skipped_silently, 0,
        2);
    tcase_add_test(
        tests, a_claimed_fiber_is_scanned_until_the_collection_ends_even_if_it_has_been_settled);
    return suite;
}
