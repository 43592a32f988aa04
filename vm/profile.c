/* Each thread has a timer that interrupts it, and samples itself. The timers go by the wall clock,
 * since those that go by processor time fire only as often as the kernel ticks. */
#include "vm/profile.h"

#include "vm/output.h"

#include <err.h>
#include <errno.h>
#include <rootwalk/profile.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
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

static pthread_mutex_t folded_lock = PTHREAD_MUTEX_INITIALIZER;
static output_file folded;
static const char *folded_name; /* NULL once it has been written */
static sigset_t ending_signals;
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
    if (!output_open(&folded, options->profile))
        err(EXIT_FAILURE, "cannot write %s", folded_name);
    struct stat source;
    if (S_ISREG(folded.status.st_mode) && stat(options->source, &source) == 0 &&
        is_same_file(&source, &folded.status))
        errx(EXIT_FAILURE, "--profile would overwrite the program, %s", folded_name);
}

static bool replace_folded(void)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        return false;
    bool is_whole = rw_profile_write(profile, memory, NULL) == RW_OK;
    is_whole = fclose(memory) == 0 && is_whole && output_replace(&folded, text, size);
    free(text);
    return is_whole;
}

/* Only the first call writes, and the others wait for it. Other threads may still be sampling. */
static bool write_folded(void)
{
    pthread_mutex_lock(&folded_lock);
    bool has_failed = folded_name && !replace_folded();
    if (has_failed)
        warn("cannot write the profile to %s", folded_name);
    folded_name = NULL;
    pthread_mutex_unlock(&folded_lock);
    return !has_failed;
}

/* Writes the profile, and then lets the signal end the process, so that a shell can tell. */
static void *await_ending_signal(void *unused)
{
    int number = 0;
    sigwait(&ending_signals, &number);
    write_folded();
    (void)raise(number);
    pthread_sigmask(SIG_UNBLOCK, &ending_signals, NULL);
    return unused;
}

/* No handler could write a file safely, so every thread blocks these signals, and one waits for
 * them. One that is ignored, as under nohup, stays so. */
static void catch_ending_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigemptyset(&ending_signals);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&ending_signals, numbers[i]);
    }
    pthread_sigmask(SIG_BLOCK, &ending_signals, NULL);
    pthread_t waiter;
    errno = pthread_create(&waiter, NULL, await_ending_signal, NULL);
    if (errno)
        err(EXIT_FAILURE, "cannot start a thread for --profile");
    pthread_detach(waiter);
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
    catch_ending_signals();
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
