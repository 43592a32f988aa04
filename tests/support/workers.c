/* This file starts and joins the workers' threads, and makes and switches fibers. */
#include "tests/support/workers.h"

#include "roots/threads/world.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>

enum { MAX_WORKERS = 16 };

static worker workers[MAX_WORKERS];
static uint32_t worker_count;
atomic_bool workers_should_end;

static void open_threaded_fixture(void)
{
    open_fixture(LOW_BITS);
    rw_runtime_destroy(fixture.runtime);
    assert_ok(rw_runtime_create(NULL, &fixture.runtime, &error));
    assert_ok(rw_stack_create(fixture.runtime, &fixture.stack, &error));
}

TCase *add_threaded_case(Suite *suite, const char *name)
{
    TCase *tests = add_case(suite, name);
    tcase_add_checked_fixture(tests, open_threaded_fixture, close_fixture);
    return tests;
}

static void *work(void *context)
{
    worker *self = context;
    assert_quietly(rw_thread_attach(fixture.runtime, &self->thread, self->name, &error) == RW_OK);
    self->has_attached = true;
    self->run(self);
    assert_quietly(rw_thread_detach(&self->thread, &error) == RW_OK);
    self->has_detached = true;
    return NULL;
}

worker *launch_worker(void (*run)(worker *self))
{
    ck_assert_uint_lt(worker_count, MAX_WORKERS);
    worker *added = &workers[worker_count++];
    *added = (worker){.number = worker_count, .run = run};
    (void)snprintf(added->name, sizeof added->name, "worker%u", added->number);
    ck_assert_int_eq(pthread_create(&added->id, NULL, work, added), 0);
    return added;
}

worker *start_worker(void (*run)(worker *self))
{
    worker *added = launch_worker(run);
    await_flag(&added->has_attached);
    return added;
}

void finish_workers(void)
{
    workers_should_end = true;
    while (worker_count)
        pthread_join(workers[--worker_count].id, NULL);
    workers_should_end = false;
}

void await_flag(const atomic_bool *flag)
{
    while (!*flag)
        sched_yield();
}

void await_held_threads(size_t count)
{
    rw_world *stopped = fixture.runtime->world;
    for (size_t waiting = 0; waiting != count; sched_yield()) {
        pthread_mutex_lock(&stopped->lock);
        waiting = stopped->waiting;
        pthread_mutex_unlock(&stopped->lock);
    }
}

void stop_and_trace(void)
{
    assert_quietly(rw_world_stop(fixture.runtime, RW_NO_TIMEOUT, &error) == RW_OK);
    trace_or_fail();
    rw_world_resume(fixture.runtime);
}

void *fiber_memory(void)
{
    void *memory =
        mmap(NULL, FIBER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_quietly(memory != MAP_FAILED);
    return memory;
}

rw_stack *make_fiber(rw_fiber_options options)
{
    rw_stack *fiber;
    options.memory = fiber_memory();
    options.size = FIBER_SIZE;
    assert_quietly(rw_fiber_create(fixture.runtime, &options, &fiber, &error) == RW_OK);
    return fiber;
}

rw_word resume(rw_stack *from, rw_stack *fiber, rw_word value)
{
    assert_quietly(rw_fiber_resume(from, fiber, &value, &error) == RW_OK);
    return value;
}

rw_word yield(rw_stack *fiber, rw_word value)
{
    assert_quietly(rw_fiber_yield(fiber, &value, &error) == RW_OK);
    return value;
}
