/* Each thread has a timer that interrupts it, and samples itself. The timers go by the wall clock,
 * since those that go by processor time fire only as often as the kernel ticks. */
#include "vm/profile.h"

#include <err.h>
#include <errno.h>
#include <rootwalk/profile.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PROFILE_SIZE = 32 << 20, SECOND = 1000000000 };
/* A sample that is later than this, in nanoseconds, was waiting for a processor. */
enum { LONGEST_SAMPLE = 500000 };

/* A signal handler has no other way to them. */
static rw_profile *profile;
static int64_t period;
static __thread timer_t timer;
static __thread int64_t due;
static __thread const rw_stack *own_stack;

static FILE *_Atomic folded;
static const char *folded_name;
static bool has_old_text;
static FILE *perf_map;

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void set_timer(int64_t time)
{
    due = time;
    timer_settime(timer, TIMER_ABSTIME,
                  &(struct itimerspec){.it_value = {time / SECOND, time % SECOND}}, NULL);
}

/* The timer runs while the handler returns, which could use up a whole period. So the pause is at
 * least twice what this sample has taken since it was due, and that includes any such overrun. */
static void take_sample(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    if (info->si_code != SI_TIMER || !own_stack)
        return;
    int saved = errno;
    rw_profile_sample(profile, own_stack, context);
    int64_t end = now();
    set_timer(MAX(due + period, end + 2 * MIN(end - due, LONGEST_SAMPLE)));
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

/* What it holds is kept until there is a profile to replace it. */
static void open_folded(const struct vm *vm)
{
    const struct options *options = vm->options;
    folded_name = pool_escape(&vm->program->pool, options->profile);
    struct stat output, source;
    folded = fopen(options->profile, "a");
    if (!folded || fstat(fileno(folded), &output) != 0)
        err(EXIT_FAILURE, "cannot write %s", folded_name);
    if (S_ISREG(output.st_mode) && stat(options->source, &source) == 0 &&
        source.st_dev == output.st_dev && source.st_ino == output.st_ino)
        errx(EXIT_FAILURE, "--profile would overwrite the program, %s", folded_name);
    has_old_text = S_ISREG(output.st_mode) && output.st_size > 0;
}

/* Only the first call writes. Other threads may still be sampling. */
static bool write_folded(void)
{
    FILE *file = atomic_exchange(&folded, NULL);
    if (file && ((has_old_text && ftruncate(fileno(file), 0) != 0) ||
                 rw_profile_write(profile, file, NULL) != RW_OK || fclose(file) != 0)) {
        warn("cannot write the profile to %s", folded_name);
        return false;
    }
    return true;
}

/* Errors end the process from wherever they are found. */
static void write_after_error(void)
{
    stop_sampling();
    write_folded();
}

void start_profile(const struct vm *vm)
{
    const struct options *options = vm->options;
    if (options->perf_map)
        open_perf_map(vm);
    if (!options->profile)
        return;
    open_folded(vm);
    rw_error error;
    require(rw_profile_create(NULL, PROFILE_SIZE, &profile, &error), &error);
    if (atexit(write_after_error) != 0)
        errx(EXIT_FAILURE, "out of memory");
    period = SECOND / (int64_t)options->profile_rate;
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
    set_timer(now() + period);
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
    if (!write_folded())
        exit(EXIT_FAILURE);
    rw_profile_destroy(profile);
}
