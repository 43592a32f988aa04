/* When a stack can be claimed again. */
#include "tests/roots/support/workers.h"

static void *claim(void *was_claimed)
{
    *(bool *)was_claimed = rw_stack_claim(world.stack);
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

START_TEST(a_collector_that_only_settles_each_stack_can_claim_it_in_every_collection)
{
    for (int collection = 0; collection < 3; collection++) {
        ck_assert(_i ? claim_in_a_new_thread() : rw_stack_claim(world.stack));
        ck_assert(!rw_stack_claim(world.stack));
        rw_settle_stack(world.stack);
    }
}
END_TEST

START_TEST(a_stack_that_one_worker_has_finished_is_not_given_to_another_until_the_world_resumes)
{
    assert_ok(rw_world_stop(world.runtime, RW_NO_TIMEOUT, &error));
    ck_assert(rw_stack_claim(world.stack));
    rw_settle_stack(world.stack);
    ck_assert(!claim_in_a_new_thread());
    rw_world_resume(world.runtime);
    ck_assert(claim_in_a_new_thread());
    ck_assert(!claim_in_a_new_thread());
}
END_TEST

static uint64_t fibers_scanned(void)
{
    rw_scan_stats met = {0};
    assert_ok(rw_scan(world.runtime, &(rw_visitor){ignore_batch, .stats = &met}, &error));
    return met.fibers_scanned;
}

START_TEST(a_claimed_fiber_is_scanned_until_the_collection_ends_even_if_it_has_been_settled)
{
    rw_stack *fiber =
        make_fiber((rw_fiber_options){.start = (const void *)claim, .is_owned = true});
    ck_assert(rw_stack_claim(fiber));
    rw_settle_stack(fiber);
    ck_assert_uint_eq(fibers_scanned(), 1);
    rw_settle(world.runtime);
    ck_assert_uint_eq(fibers_scanned(), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("claims");
    TCase *tests = add_threaded_case(suite, "claims");
    tcase_add_loop_test(
        tests, a_collector_that_only_settles_each_stack_can_claim_it_in_every_collection, 0, 2);
    tcase_add_test(
        tests,
        a_stack_that_one_worker_has_finished_is_not_given_to_another_until_the_world_resumes);
    tcase_add_test(
        tests, a_claimed_fiber_is_scanned_until_the_collection_ends_even_if_it_has_been_settled);
    return suite;
}
