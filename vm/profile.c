/* Each thread has a timer that interrupts it, and samples itself. The timers go by the wall clock,
 * since those that go by processor time fire only as often as the kernel ticks. */
#include "vm/profile.h"

#include <err.h>
#include <errno.h>
#include <rootwalk/profile.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { PROFILE_SIZE = 32 << 20, SECOND = 1000000000 };

/* A signal handler has no other way to them. */
static rw_profile *profile;
static struct itimerspec period;
static __thread timer_t timer;
static __thread const rw_stack *own_stack;

static FILE *folded, *perf_map;

/* The timer is set anew each time, so that the thread gets to run however slow a sample is. */
static void take_sample(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    if (info->si_code != SI_TIMER || !own_stack)
        return;
    int saved = errno;
    rw_profile_sample(profile, own_stack, context);
    timer_settime(timer, 0, &period, NULL);
    errno = saved;
}

/* Anyone may have put a link at that name. */
static void open_perf_map(const struct vm *vm)
{
    char path[40];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    perf_map = fopen(path, "wx");
    if (!perf_map)
        err(EXIT_FAILURE, "cannot write %s", path);
    rw_perf_map_set(vm->runtime, perf_map);
}

void start_profile(const struct vm *vm)
{
    const struct options *options = vm->options;
    if (options->perf_map)
        open_perf_map(vm);
    if (!options->profile)
        return;
    folded = fopen(options->profile, "w");
    if (!folded)
        err(EXIT_FAILURE, "cannot write %s", options->profile);
    rw_error error;
    require(rw_profile_create(NULL, PROFILE_SIZE, &profile, &error), &error);
    long nanoseconds = SECOND / options->profile_rate;
    period.it_value = (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
}

void start_sampling(const struct vm *vm)
{
    if (!vm->options->profile)
        return;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = gettid(); /* glibc has no better name for it */
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        err(EXIT_FAILURE, "cannot make a timer for --profile");
    own_stack = this_thread.attached.stack;
    timer_settime(timer, 0, &period, NULL);
}

void stop_sampling(void)
{
    if (!own_stack)
        return;
    own_stack = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    timer_delete(timer);
}

void finish_profile(const struct vm *vm)
{
    rw_perf_map_set(vm->runtime, NULL);
    if (perf_map && (ferror(perf_map) || fclose(perf_map) != 0))
        errx(EXIT_FAILURE, "cannot write perf's map");
    if (!folded)
        return;
    rw_error error;
    require(rw_profile_write(profile, folded, &error), &error);
    if (fclose(folded) != 0)
        err(EXIT_FAILURE, "cannot write %s", vm->options->profile);
    rw_profile_destroy(profile);
}
