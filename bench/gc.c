/* Whole programs on librootwalk-gc, Boehm GC and jemalloc. The programs are in bench/gc/. */
#include "bench/bench.h"
#include "bench/gc/trial.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 10 };

static const char *const systems[] = {"rootwalk", "boehm", "jemalloc"};

typedef struct measure {
    const char *suffix, *unit;
    percentile over_rounds;
} measure;

static const measure measures[TRIAL_MEASURES] = {
    [TIME] = {"", "ms", LEAST},
    [PEAK_MIB] = {"-rss", "MiB", MEDIAN},
    [MEDIAN_PAUSE] = {"-p50", "us", MEDIAN},
    [P99_PAUSE] = {"-p99", "us", MEDIAN},
    [LONGEST_PAUSE] = {"-max", "us", MEDIAN},
};

enum { SYSTEMS = sizeof systems / sizeof *systems, NAME_SIZE = 32 };

static uint64_t trees_checksum(void)
{
    uint64_t sum = tree_nodes(TREES_DEPTH + 1) + tree_nodes(TREES_DEPTH);
    for (int depth = LEAST_DEPTH; depth <= TREES_DEPTH; depth += 2)
        sum += trees_rounds(depth) * tree_nodes(depth);
    return sum;
}

static uint64_t gcbench_checksum(void)
{
    uint64_t sum = tree_nodes(GCBENCH_STRETCH) + tree_nodes(GCBENCH_DEPTH) + GCBENCH_NUMBERS / 2;
    for (int depth = LEAST_DEPTH; depth <= GCBENCH_DEPTH; depth += 2)
        sum += 2 * gcbench_rounds(depth) * tree_nodes(depth);
    return sum;
}

/* With no environment, so that each allocator has its default settings. */
static _Noreturn void become_trial(const char *system, const char *workload, int output)
{
    char *path = path_beside("gc/%s", system);
    dup2(output, STDOUT_FILENO);
    execle(path, path, workload, (char *)NULL, (char *[]){NULL});
    err(EXIT_FAILURE, "cannot run %s", path);
}

static trial run_trial(const char *system, const char *workload, uint64_t checksum)
{
    int ends[2], status;
    pid_t child;
    if (pipe2(ends, O_CLOEXEC) != 0 || (child = fork()) < 0)
        err(EXIT_FAILURE, "cannot start %s on %s", workload, system);
    if (child == 0)
        become_trial(system, workload, ends[1]);
    close(ends[1]);
    trial result;
    if (read(ends[0], &result, sizeof result) != sizeof result ||
        waitpid(child, &status, 0) != child || status != 0)
        errx(EXIT_FAILURE, "%s failed on %s", workload, system);
    close(ends[0]);
    if (result.checksum != checksum)
        errx(EXIT_FAILURE, "%s on %s gave the checksum %" PRIu64 ", not %" PRIu64, workload, system,
             result.checksum, checksum);
    return result;
}

static void compare_on(const char *workload, uint64_t checksum)
{
    char cases[TRIAL_MEASURES][NAME_SIZE];
    bool runs[SYSTEMS] = {0};
    for (size_t m = 0; m < TRIAL_MEASURES; m++) {
        (void)snprintf(cases[m], NAME_SIZE, "%s%s", workload, measures[m].suffix);
        for (size_t s = 0; s < SYSTEMS; s++)
            runs[s] |= is_wanted(cases[m], systems[s]);
    }
    series samples[TRIAL_MEASURES][SYSTEMS] = {0};
    for (uint32_t turn = 0; turn < round_count(ROUNDS) * SYSTEMS; turn++) {
        size_t s = turn % SYSTEMS;
        if (!runs[s])
            continue;
        trial result = run_trial(systems[s], workload, checksum);
        for (size_t m = 0; m < (result.pauses ? TRIAL_MEASURES : MEDIAN_PAUSE); m++)
            series_add(&samples[m][s], result.measured[m]);
    }
    for (size_t m = 0; m < TRIAL_MEASURES; m++) {
        for (size_t s = 0; s < SYSTEMS; s++) {
            if (samples[m][s].count)
                report_figure("gc", cases[m], systems[s],
                              figure_of(&samples[m][s], measures[m].over_rounds), measures[m].unit);
            series_clear(&samples[m][s]);
        }
    }
}

void bench_gc(const rw_allocator *allocator)
{
    (void)allocator;
    stay_on_this_core();
    compare_on("binary-trees", trees_checksum());
    compare_on("gcbench", gcbench_checksum());
}
