/* The functions of the Boehm example, as a host that has copied them would use them. */
int example_main(int argc, char **argv);
#define main example_main
#include "examples/boehm_roots.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

#define error shared_error
#include "tests/support/support.h"
#undef error

#include <stdatomic.h>

enum { OBJECT_WORDS = 8, THREADS = 3, KEPT = 16, ROUNDS = 30 };

static atomic_size_t finalized, damaged;

static void fill(rw_word *object, rw_word value)
{
    for (size_t i = 0; i < OBJECT_WORDS; i++)
        object[i] = value;
}

static bool holds(const rw_word *object, rw_word value)
{
    for (size_t i = 0; i < OBJECT_WORDS; i++)
        if (object[i] != value)
            return false;
    return true;
}

/* Boehm's record of a finalizer is smaller than an object, so this takes every size up to that. */
enum { SIZES = OBJECT_WORDS, COPIES = 1000 };
static rw_word *blocks[SIZES][COPIES];

static void *GC_CALLBACK allocate_every_size(void *unused)
{
    for (size_t size = 0; size < SIZES; size++)
        for (size_t i = 0; i < COPIES; i++)
            blocks[size][i] =
                memset(GC_MALLOC((size + 1) * sizeof(rw_word)), 0x11, (size + 1) * sizeof(rw_word));
    return unused;
}

static void GC_CALLBACK collect_and_reuse_memory(void *object, void *data)
{
    (void)object;
    (void)data;
    if (finalized++)
        return;
    rw_native_leave(&self);
    wipe_dead_frames();
    call_boehm(collect, NULL);
    call_boehm(allocate_every_size, NULL);
    rw_native_enter(&self);
}

static void *GC_CALLBACK make_garbage_with_finalizer(void *finalizer)
{
    GC_REGISTER_FINALIZER(GC_MALLOC(200), (GC_finalization_proc)finalizer, NULL, NULL, NULL);
    return NULL;
}

/* Several, since a stray word in Boehm's frames may keep one alive. */
static void run_finalizer(void)
{
    for (int i = 0; i < 4; i++)
        call_boehm(make_garbage_with_finalizer, (void *)collect_and_reuse_memory);
    wipe_dead_frames();
    call_boehm(collect, NULL);
}

START_TEST(finalizer_may_collect_and_allocate)
{
    start_collector();
    GC_do_blocking(run_attached, &(task){run_finalizer});
    ck_assert_uint_gt(finalized, 0);
    for (size_t size = 0; size < SIZES; size++)
        for (size_t i = 0; i < COPIES; i++)
            for (size_t word = 0; word <= size; word++)
                damaged += blocks[size][i][word] != UINT64_MAX / 0xff * 0x11;
    ck_assert_uint_eq(damaged, 0);
}
END_TEST

/* It runs on whichever thread is in Boehm, while the others collect. */
static void GC_CALLBACK allocate_in_finalizer(void *object, void *data)
{
    (void)data;
    rw_native_leave(&self);
    rw_scope scope;
    rw_scope_open(self.stack, &scope, (void *)&object, 1, RW_REF);
    call_boehm(allocate_into, (void *)&object);
    check(rw_scope_close(self.stack, &scope, &error));
    finalized++;
    rw_native_enter(&self);
}

/* Only the scope keeps these objects. One that was freed would be cleared and handed out again. */
static void keep_objects_while_all_collect(void)
{
    static atomic_size_t started;
    rw_word *kept[KEPT + 1] = {0}, mark = ++started * KEPT;
    rw_scope scope;
    rw_scope_open(self.stack, &scope, (void *)kept, KEPT + 1, RW_REF);
    while (started < THREADS)
        rw_thread_poll(&self);
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < KEPT; i++) {
            call_boehm(allocate_into, (void *)&kept[i]);
            fill(kept[i], mark + i);
        }
        call_boehm(make_garbage_with_finalizer, (void *)allocate_in_finalizer);
        call_boehm(collect, NULL);
        for (size_t i = 0; i < COPIES; i++)
            call_boehm(allocate_into, (void *)&kept[KEPT]);
        for (size_t i = 0; i < KEPT; i++)
            damaged += !holds(kept[i], mark + i);
    }
    check(rw_scope_close(self.stack, &scope, &error));
}

static void *run_thread(void *given)
{
    return GC_do_blocking(run_attached, given);
}

START_TEST(threads_keep_their_objects_whichever_collects)
{
    start_collector();
    task each = {keep_objects_while_all_collect};
    pthread_t ids[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&ids[i], NULL, run_thread, &each), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(ids[i], NULL);
    ck_assert_uint_eq(damaged, 0);
    ck_assert_uint_ge(GC_get_gc_no(), (size_t)THREADS * ROUNDS);
    ck_assert_uint_gt(finalized, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("the Boehm example");
    TCase *tests = add_case(suite, "boehm");
    tcase_add_test(tests, finalizer_may_collect_and_allocate);
    tcase_add_test(tests, threads_keep_their_objects_whichever_collects);
    return suite;
}
