/* A heap in the child of a fork, and under cancellation. */
#include "tests/gc/support/heap_fixture.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

enum { LENGTH = 100, ALLOCATORS = 2 };

static heap_fixture f;
static atomic_bool is_ready, should_end;
static atomic_size_t started;

static void *allocate_garbage(void *unused)
{
    rw_thread self;
    rw_mutator *mutator;
    require(rw_thread_attach(f.runtime, &self, NULL, NULL) == RW_OK);
    require(rw_mutator_create(f.heap, &mutator, NULL) == RW_OK);
    for (started++; !should_end; rw_thread_poll(&self))
        require(rw_allocate(mutator, &f.bytes_class, 8 * KIB, NULL));
    require(rw_thread_detach(&self, NULL) == RW_OK);
    return unused;
}

static void *read_statistics(void *unused)
{
    for (started++; !should_end;)
        require(stats(&f).bytes_committed > 0);
    return unused;
}

static void collect_a_list(void)
{
    build_list(&f, 0, LENGTH);
    const cell *before = f.roots[0].cell;
    collect(&f, RW_COLLECT_MINOR);
    require(f.roots[0].cell != before);
    collect(&f, RW_COLLECT_FULL);
    check_list(f.roots[0].cell, LENGTH);
}

START_TEST(the_child_collects_whatever_the_other_threads_were_doing)
{
    pthread_t others[ALLOCATORS + 1];
    open_shared_heap(&f, (rw_heap_options){.nursery_size = (size_t)256 * KIB});
    for (size_t i = 0; i <= ALLOCATORS; i++)
        require(!pthread_create(&others[i], NULL, i ? allocate_garbage : read_statistics, NULL));
    /* A thread that is starting may hold a sanitizer's lock. */
    while (started <= ALLOCATORS)
        sched_yield();
    for (int i = 0; i < sized(20, 4); i++) {
        pid_t child;
        assert_ok(rw_heap_fork(f.heap, &child, &error));
        in_child(child, collect_a_list);
    }
    should_end = true;
    for (size_t i = 0; i <= ALLOCATORS; i++)
        pthread_join(others[i], NULL);
    close_heap(&f);
}
END_TEST

static void find_the_unremembered_cell(void)
{
    collect(&f, RW_COLLECT_MINOR);
    require(!is_young(&f, f.roots[0].cell->other) && f.roots[0].cell->other->value == 7);
}

/* This is how a plain fork may find another thread. */
START_TEST(a_store_whose_barrier_was_lost_in_the_fork_is_found)
{
    rw_mutator *other;
    open_shared_heap(&f, (rw_heap_options){0});
    assert_ok(rw_mutator_create(f.heap, &other, &error));
    build_list(&f, 0, 1);
    collect(&f, RW_COLLECT_FULL);
    f.roots[0].cell->other = new_cell(&f, 7);
    in_child(fork(), find_the_unremembered_cell);
    close_heap(&f);
}
END_TEST

static void stay_in_the_collection(void *context, rw_heap_event event, rw_collection collection)
{
    (void)context, (void)event, (void)collection;
    for (is_ready = true; !should_end; usleep(100))
        continue;
}

static void *collect_once(void *unused)
{
    require(rw_heap_collect(f.heap, RW_COLLECT_FULL, NULL) == RW_OK);
    pthread_testcancel();
    return unused;
}

static pthread_t begin_collection(void)
{
    pthread_t collector;
    open_shared_heap(&f, (rw_heap_options){.observe = stay_in_the_collection});
    require(!pthread_create(&collector, NULL, collect_once, NULL));
    while (!is_ready)
        sched_yield();
    return collector;
}

static void expect_a_torn_heap(void)
{
    assert_fails(try_allocate(&f, &f.cell_class, 0), RW_ERR_USAGE, "forked", "rw_heap_fork");
    assert_fails(rw_heap_collect(f.heap, RW_COLLECT_FULL, &error), RW_ERR_USAGE, "forked");
}

START_TEST(a_plain_fork_in_the_middle_of_a_collection_gives_errors_in_the_child)
{
    pthread_t collector = begin_collection();
    in_child(fork(), expect_a_torn_heap);
    should_end = true;
    pthread_join(collector, NULL);
    close_heap(&f);
}
END_TEST

START_TEST(a_collection_is_not_cancelled_in_its_observer)
{
    void *result;
    pthread_t collector = begin_collection();
    pthread_cancel(collector);
    should_end = true;
    pthread_join(collector, &result);
    ck_assert(result == PTHREAD_CANCELED && collections(&f) == 1);
    collect_a_list();
    close_heap(&f);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gc forks");
    TCase *tests = add_case(suite, "forks");
    tcase_add_test(tests, the_child_collects_whatever_the_other_threads_were_doing);
    tcase_add_test(tests, a_store_whose_barrier_was_lost_in_the_fork_is_found);
    tcase_add_test(tests, a_plain_fork_in_the_middle_of_a_collection_gives_errors_in_the_child);
    tcase_add_test(tests, a_collection_is_not_cancelled_in_its_observer);
    return suite;
}
