/* This file runs the rows of the matrix, judges them, and reports differences. */
#include "tests/vm/random/support/matrix.h"
#include "tests/support/process.h"
#include "tests/vm/random/support/generate.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const statistic_keys[STATISTIC_COUNT] = {
    "collections_moving",
    "collections_minor",
    "collections_full",
    "objects_moved",
    "frames_interp",
    "frames_compiled",
    "frames_resolve",
    "frames_transition",
    "frames_inlined",
    "roots_slot",
    "roots_register",
    "roots_derived",
    "roots_pinned",
    "threads_stopped",
    "fibers_scanned",
    "bodies_unloaded",
    "deopts",
    "osr_entries",
    "compilations",
};

/* An emulator takes time over each page that is reserved. */
#define LIMITS "--heap-limit=4M --stack-limit=16M"

/* Neighbours differ in tier and in stress, so that a few in a row are a fair sample. The last has
 * what stress hides: allocation inline, and young references in many frames at once. With no seed
 * it also follows the program's own choice of tiers. */
static const struct row {
    const char *options;
    bool is_stressed;
} rows[MATRIX_ROWS] = {
    {"--tier=opt --gc-stress=full", true},      {"--tier=mixed --gc-stress", true},
    {"--tier=interp --gc-stress=full", true},   {"--tier=baseline --gc-stress", true},
    {"--tier=mixed --gc-stress=full", true},    {"--tier=opt --gc-stress", true},
    {"--tier=baseline --gc-stress=full", true}, {"--tier=interp --gc-stress", true},
    {"--tier=mixed --heap-limit=128K", false},
};

struct trial {
    const struct matrix *matrix;
    uint64_t seed;
    char *source, *expected_path;
    process reference;
};

/* Returns UINT64_MAX if the run did not print it. */
static uint64_t statistic(const process *run, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = run->err; (at = strstr(at, key)); at++)
        if ((at == run->err || at[-1] == '\n') && at[length] == '=')
            return strtoull(at + length + 1, NULL, 10);
    return UINT64_MAX;
}

uint64_t total_of(const struct totals *totals, const char *key)
{
    for (size_t i = 0; i < STATISTIC_COUNT; i++)
        if (strcmp(key, statistic_keys[i]) == 0)
            return totals->statistics[i];
    errx(EXIT_FAILURE, "there is no total of %s", key);
}

void add_totals(struct totals *sum, const struct totals *more)
{
    sum->programs += more->programs;
    sum->runs += more->runs;
    sum->differences += more->differences;
    for (size_t i = 0; i < STATISTIC_COUNT; i++)
        sum->statistics[i] += more->statistics[i];
}

static FILE *create(const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file)
        err(EXIT_FAILURE, "%s", path);
    return file;
}

static void finish(FILE *file, const char *path)
{
    if (ferror(file) | fclose(file))
        err(EXIT_FAILURE, "%s", path);
}

static void report(const struct trial *trial, const process *run, const char *fault)
{
    FILE *expected = create(trial->expected_path);
    (void)fputs(trial->reference.out, expected);
    finish(expected, trial->expected_path);
    (void)fprintf(trial->matrix->report,
                  "Program %" PRIu64 " %s. Replay it with:\n  %s | diff %s -\n%.600s", trial->seed,
                  fault, run->command, trial->expected_path, *run->failure ? run->err : "");
    (void)fflush(trial->matrix->report);
}

/* These two return what is wrong, or NULL. */
static const char *judge_reference(const process *run)
{
    if (*run->failure)
        return run->failure;
    return statistic(run, "collections") ? "did not show that its reference never collected" : NULL;
}

static const char *judge(const struct trial *trial, const struct row *row, const process *run)
{
    if (*run->failure)
        return run->failure;
    if (strcmp(run->out, trial->reference.out) != 0)
        return "printed something else";
    for (size_t i = 0; i < STATISTIC_COUNT; i++)
        if (statistic(run, statistic_keys[i]) == UINT64_MAX)
            return "left out a statistic";
    return row->is_stressed && !statistic(run, "objects_moved") ? "moved nothing under stress"
                                                                : NULL;
}

static bool check_row(const struct trial *trial, uint32_t index, struct totals *totals)
{
    const struct row *row = &rows[index];
    uint64_t random = ~(trial->seed * MATRIX_ROWS + index);
    char seed[32] = "";
    if (row->is_stressed || draw(&random, 2))
        (void)snprintf(seed, sizeof seed, " --seed=%u", draw(&random, 1000000));
    uint32_t hot = 2 + draw(&random, 8);
    bool deoptimises = draw(&random, 4) == 0;
    bool verifies = draw(&random, 4) == 0;
    process run;
    run_process(&run, MAY_NOT_END, "%s " LIMITS " %s%s --hot=%u%s%s --stats %s",
                trial->matrix->subject, row->options, seed, hot,
                deoptimises ? " --deopt-stress" : "", verifies ? " --verify" : "", trial->source);
    const char *fault = judge(trial, row, &run);
    totals->runs++;
    if (fault)
        report(trial, &run, fault);
    for (size_t i = 0; !fault && i < STATISTIC_COUNT; i++)
        totals->statistics[i] += statistic(&run, statistic_keys[i]);
    free_process(&run);
    return !fault;
}

bool check_program(const struct matrix *matrix, uint64_t seed, struct totals *totals)
{
    if (mkdir(matrix->folder, 0777) != 0 && errno != EEXIST)
        err(EXIT_FAILURE, "%s", matrix->folder);
    struct trial trial = {.matrix = matrix, .seed = seed};
    if (asprintf(&trial.source, "%s/%" PRIu64 ".rw", matrix->folder, seed) < 0 ||
        asprintf(&trial.expected_path, "%s/%" PRIu64 ".out", matrix->folder, seed) < 0)
        err(EXIT_FAILURE, "%s", matrix->folder);
    FILE *source = create(trial.source);
    generate_program(source, seed);
    finish(source, trial.source);

    run_process(&trial.reference, MAY_NOT_END, "%s --tier=interp --stats %s", matrix->reference,
                trial.source);
    const char *fault = judge_reference(&trial.reference);
    if (fault)
        report(&trial, &trial.reference, fault);
    bool agrees = !fault;
    for (uint32_t i = 0; agrees && i < matrix->rows; i++)
        agrees = check_row(&trial, (uint32_t)((seed * matrix->rows + i) % MATRIX_ROWS), totals);
    totals->programs++;
    totals->differences += !agrees;
    if (agrees) {
        unlink(trial.source);
        unlink(trial.expected_path);
    }
    free_process(&trial.reference);
    free(trial.source);
    free(trial.expected_path);
    return agrees;
}
