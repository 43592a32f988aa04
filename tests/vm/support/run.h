/* These functions run rwvm as a user would. */
#ifndef TESTS_VM_SUPPORT_RUN_H
#define TESTS_VM_SUPPORT_RUN_H

#include "tests/support/process.h"
#include "tests/support/support.h"

#include <stdio.h>

/* The options for each tier, then for seeded mixes. */
enum { INTERP, BASELINE, OPT, MIXED, TIER_COUNT, MIX_COUNT = 8 };
extern const char *const mixes[MIX_COUNT];

/* The words that come before rwvm's path: none, unless this is a cross build. A test may set it. */
extern const char *emulator;
/* If a test sets it, rwvm's output goes there. */
extern const char *output_path;

/* Adds a loop test over the first `count` mixes; under emulation, over the two compiled tiers. */
void add_mixes(TCase *tests, const TTest *test, int count);
/* Adds a loop test from 0; under emulation, only for `first` and every `stride`th after it. */
void add_sweep(TCase *tests, const TTest *test, int count, int first, int stride);

/* What the latest run did. A run that a signal ends fails the test. */
extern process outcome;

/* The arguments are the formatted text, split at spaces. */
void run_vm(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns a stream for a program's text, which run_written closes and runs. */
FILE *write_source(void);
void run_written(FILE *source, const char *options);
void run_source(const char *options, const char *text);

/* This test's later runs fail if their profiling signal's handler allocates or locks. It does
 * nothing under AddressSanitizer, which must be the first to take over malloc. */
void guard_signal_handler(void);

/* The caller frees the result. */
char *read_file(const char *path);

void assert_output(const char *expected);
/* The run ended with `status`, and the last line on stderr has `message` in it. */
void assert_error(int status, const char *message);

/* A value that --stats printed. */
uint64_t statistic(const char *key);

#endif
