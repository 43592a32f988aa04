/* Tracked roots among threads: barriers that race, and workers that share out a scan. */
#include "tests/support/workers.h"

#include <sched.h>

enum { THREADS = 3, COUNT = 6000, SMALL_SETS = 300, ROUNDS = 100 };

/* A slot is young if it holds YOUNG, and a collection adds PROMOTION to that. */
enum { YOUNG = 8, PROMOTION = 64, OLD = YOUNG + PROMOTION };

static rw_word slots[COUNT], small_slots[SMALL_SETS];
static rw_root_card *cards;
static _Atomic(uint64_t) rounds_written;

static void promote(void *count, const rw_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        *batch->slots[i].word += PROMOTION;
    *(size_t *)count += batch->count;
}

static rw_visitor promoter(size_t *count)
{
    return (rw_visitor){promote, count, .low = YOUNG, .high = YOUNG + 1};
}

/* The threads write neighbouring slots, so they share every card. Meanwhile each adds and removes
 * roots, which takes the cards that the others have marked to another list. */
static void write_roots(worker *self)
{
    rw_handle kept, brief;
    assert_quietly(rw_handle_create_tracked(fixture.runtime, RW_HANDLE_STRONG, 0, &kept, &error) ==
                   RW_OK);
    while (!workers_should_end) {
        for (size_t i = self->number - 1; i < COUNT; i += (size_t)THREADS * 10) {
            slots[i] = YOUNG;
            rw_root_barrier(cards, i);
        }
        rw_handle_store(kept, YOUNG);
        assert_quietly(rw_handle_create_tracked(fixture.runtime, RW_HANDLE_PINNED, 0, &brief,
                                                &error) == RW_OK);
        assert_quietly(rw_handle_destroy(fixture.runtime, brief, &error) == RW_OK);
        rounds_written++;
        rw_thread_poll(&self->thread);
        sched_yield();
    }
}

START_TEST(no_store_is_lost_when_barriers_race)
{
    assert_ok(rw_globals_add_tracked(fixture.runtime, slots, COUNT, RW_REF, NULL, &cards, &error));
    for (size_t i = 0; i < THREADS; i++)
        start_worker(write_roots);
    size_t promoted = 0, missed = 0;
    const rw_visitor visitor = promoter(&promoted);
    for (int round = 0; round < sized(ROUNDS, ROUNDS / 5); round++) {
        for (uint64_t before = rounds_written; rounds_written < before + THREADS + 1;)
            sched_yield();
        assert_quietly(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error) == RW_OK);
        assert_quietly(rw_scan(fixture.runtime, &visitor, &error) == RW_OK);
        rw_settle(fixture.runtime);
        for (size_t i = 0; i < COUNT; i++)
            missed += slots[i] == YOUNG;
        rw_world_resume(fixture.runtime);
    }
    finish_workers();
    ck_assert_uint_eq(missed, 0);
    ck_assert_uint_gt(promoted, COUNT / 10);
}

typedef struct share {
    pthread_t id;
    uint32_t part;
    size_t count;
} share;

static void *scan_share(void *context)
{
    share *own = context;
    const rw_visitor visitor = promoter(&own->count);
    assert_quietly(rw_scan_part(fixture.runtime, RW_GROUP_GLOBALS, own->part, THREADS, &visitor,
                                NULL) == RW_OK);
    return NULL;
}

static void promote_in_parallel(size_t expected)
{
    share shares[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) {
        shares[i] = (share){.part = i};
        ck_assert_int_eq(pthread_create(&shares[i].id, NULL, scan_share, &shares[i]), 0);
    }
    size_t total = 0;
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(shares[i].id, NULL);
        total += shares[i].count;
        ck_assert_uint_gt(shares[i].count, expected / THREADS * 9 / 10);
    }
    rw_settle(fixture.runtime);
    ck_assert_uint_eq(total, expected);
}

/* The first scan covers every set, and the second only the marked cards. */
START_TEST(workers_get_each_root_once_in_even_shares)
{
    for (size_t i = 0; i < COUNT; i++)
        slots[i] = small_slots[i % SMALL_SETS] = YOUNG;
    assert_ok(rw_globals_add_tracked(fixture.runtime, slots, COUNT, RW_REF, NULL, &cards, &error));
    for (size_t i = 0; i < SMALL_SETS; i++)
        assert_quietly(rw_globals_add(fixture.runtime, &small_slots[i], 1, RW_REF, NULL, &error) ==
                       RW_OK);
    promote_in_parallel(COUNT + SMALL_SETS);
    for (size_t i = 0; i < SMALL_SETS; i++)
        assert_quietly(small_slots[i] == OLD);
    for (size_t i = 0; i < COUNT; i += 2) {
        assert_quietly(slots[i] == OLD);
        slots[i] = YOUNG;
        rw_root_barrier(cards, i);
    }
    promote_in_parallel(COUNT / 2);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("tracked roots among threads");
    TCase *tests = add_threaded_case(suite, "tracked");
    tcase_add_test(tests, no_store_is_lost_when_barriers_race);
    tcase_add_test(tests, workers_get_each_root_once_in_even_shares);
    return suite;
}
