/* Threads that are attached to several runtimes. */
#include "tests/support/workers.h"

#include <sched.h>

enum { MOST = 3, STOPS = 200 };

static rw_runtime *runtimes[MOST];
static size_t count;

typedef struct guest {
    pthread_t id;
    size_t number;
    rw_thread threads[MOST];
    void (*run)(struct guest *self);
} guest;

static guest guests[MOST];
static pthread_barrier_t all_attached;
static atomic_size_t finished;
/* How often each runtime has been stopped. It changes only while all guests are held there. */
static size_t stops[MOST];

static void *run_guest(void *context)
{
    guest *self = context;
    for (size_t i = 0; i < count; i++)
        assert_quietly(rw_thread_attach(runtimes[i], &self->threads[i], NULL, NULL) == RW_OK);
    pthread_barrier_wait(&all_attached);
    self->run(self);
    for (size_t i = 0; i < count; i++)
        assert_quietly(rw_thread_detach(&self->threads[i], NULL) == RW_OK);
    return NULL;
}

static void start_guests(size_t runtime_count, size_t guest_count, void (*run)(guest *self))
{
    count = runtime_count;
    for (size_t i = 0; i < count; i++)
        assert_ok(rw_runtime_create(NULL, &runtimes[i], &error));
    pthread_barrier_init(&all_attached, NULL, (unsigned)guest_count + 1);
    for (size_t i = 0; i < guest_count; i++) {
        guests[i] = (guest){.number = i, .run = run};
        ck_assert_int_eq(pthread_create(&guests[i].id, NULL, run_guest, &guests[i]), 0);
    }
    pthread_barrier_wait(&all_attached);
}

static void finish_guests(void)
{
    for (size_t i = 0; i < MOST && guests[i].run; i++)
        pthread_join(guests[i].id, NULL);
    for (size_t i = 0; i < count; i++)
        rw_runtime_destroy(runtimes[i]);
}

/* The scan fails unless every thread is held, with the registers of its conservative frames saved.
 */
static void stop_and_scan(size_t number)
{
    rw_error failure;
    if (rw_world_stop(runtimes[number], RW_NO_TIMEOUT, &failure) != RW_OK ||
        rw_scan(runtimes[number], &(rw_visitor){ignore_batch, .types = RW_ALL_ROOTS}, &failure) !=
            RW_OK)
        ck_abort_msg("%s", failure.message);
    rw_settle(runtimes[number]);
    stops[number]++;
}

/* A thread that is managed in a runtime must never see its count change. */
static void work_and_poll(guest *self)
{
    for (size_t i = 0; i < count; i++) {
        size_t before = stops[i];
        assert_quietly(!self->threads[i].is_native);
        sched_yield();
        assert_quietly(stops[i] == before);
        rw_thread_poll(&self->threads[(i + self->number) % count]);
    }
}

static void stop_its_own_runtime(guest *self)
{
    for (int i = 0; i < STOPS; i++) {
        stop_and_scan(self->number);
        rw_world_resume(runtimes[self->number]);
        work_and_poll(self);
    }
    for (finished++; finished < count;)
        work_and_poll(self);
}

static void run_conservatively(void *self)
{
    stop_its_own_runtime(self);
}

static void stop_from_conservative_frames_of_another(guest *self)
{
    rw_call_conservative(self->threads[(self->number + 1) % count].stack, run_conservatively, self);
}

START_TEST(threads_that_stop_different_runtimes_do_not_deadlock)
{
    size_t size = 2 + (size_t)_i % 2;
    start_guests(size, size,
                 _i / 2 ? stop_from_conservative_frames_of_another : stop_its_own_runtime);
    finish_guests();
    for (size_t i = 0; i < size; i++)
        ck_assert_uint_eq(stops[i], STOPS);
}
END_TEST

static void poll_until_finished(guest *self)
{
    while (!finished)
        work_and_poll(self);
}

static void *stop_repeatedly(void *number)
{
    for (int i = 0; i < STOPS; i++) {
        stop_and_scan((size_t)number);
        rw_world_resume(runtimes[(size_t)number]);
    }
    return NULL;
}

START_TEST(threads_that_are_held_by_different_runtimes_do_not_deadlock)
{
    pthread_t stopper;
    start_guests(2, MOST, poll_until_finished);
    ck_assert_int_eq(pthread_create(&stopper, NULL, stop_repeatedly, (void *)1), 0);
    stop_repeatedly(NULL);
    pthread_join(stopper, NULL);
    finished = true;
    finish_guests();
    ck_assert(stops[0] == STOPS && stops[1] == STOPS);
}
END_TEST

START_TEST(one_thread_can_have_both_runtimes_stopped)
{
    start_guests(2, 2, poll_until_finished);
    for (size_t i = 0; i < STOPS / 10; i++) {
        stop_and_scan(i % 2);
        stop_and_scan(1 - i % 2);
        rw_world_resume(runtimes[i / 2 % 2]);
        rw_world_resume(runtimes[1 - i / 2 % 2]);
    }
    finished = true;
    finish_guests();
    ck_assert(stops[0] == STOPS / 10 && stops[1] == STOPS / 10);
}
END_TEST

static size_t outer;

static void stop_both_or_the_inner(guest *self)
{
    for (int i = 0; i < STOPS / 4; i++) {
        if (self->number == 0)
            stop_and_scan(outer);
        stop_and_scan(1 - outer);
        rw_world_resume(runtimes[1 - outer]);
        rw_world_resume(runtimes[outer]);
        work_and_poll(self);
    }
    for (finished++; finished < count;)
        work_and_poll(self);
}

START_TEST(one_thread_can_stop_both_runtimes_while_another_stops_the_inner_one)
{
    outer = (size_t)_i;
    start_guests(2, 2, stop_both_or_the_inner);
    finish_guests();
    ck_assert(stops[outer] == STOPS / 4 && stops[1 - outer] == STOPS / 2);
}
END_TEST

static void *stop_briefly(void *number)
{
    assert_fails(rw_world_stop(runtimes[(size_t)number], 20, &error), RW_ERR_TIMEOUT, "20 ms");
    return NULL;
}

/* The thread may hold references of the other runtime that are no roots. */
START_TEST(a_poll_of_one_runtime_is_no_safepoint_of_another_while_nothing_is_deadlocked)
{
    pthread_t stopper;
    start_guests(2, 1, poll_until_finished);
    stop_and_scan((size_t)_i);
    ck_assert_int_eq(pthread_create(&stopper, NULL, stop_briefly, (void *)(size_t)(1 - _i)), 0);
    pthread_join(stopper, NULL);
    rw_world_resume(runtimes[_i]);
    finished = true;
    finish_guests();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("several runtimes");
    TCase *tests = add_case(suite, "runtimes");
    tcase_add_loop_test(tests, threads_that_stop_different_runtimes_do_not_deadlock, 0, 4);
    tcase_add_test(tests, threads_that_are_held_by_different_runtimes_do_not_deadlock);
    tcase_add_test(tests, one_thread_can_have_both_runtimes_stopped);
    tcase_add_loop_test(
        tests, a_poll_of_one_runtime_is_no_safepoint_of_another_while_nothing_is_deadlocked, 0, 2);
    tcase_add_loop_test(tests, one_thread_can_stop_both_runtimes_while_another_stops_the_inner_one,
                        0, 2);
    return suite;
}
