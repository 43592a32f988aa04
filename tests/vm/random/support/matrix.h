/* The matrix runs a random program in every tier under stress, against the interpreter with no
 * collection. */
#ifndef TESTS_VM_RANDOM_SUPPORT_MATRIX_H
#define TESTS_VM_RANDOM_SUPPORT_MATRIX_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { MATRIX_ROWS = 9 };

struct matrix {
    const char *reference, *subject; /* commands that run rwvm, for splitting at spaces */
    const char *folder;              /* where a program is written, and kept if it fails */
    uint32_t rows;                   /* how many to run; which ones goes round with the seed */
    FILE *report;                    /* of failures */
};

/* Keys of --stats. */
enum { STATISTIC_COUNT = 19 };
extern const char *const statistic_keys[STATISTIC_COUNT];

/* All but `programs` leave out the reference's runs. */
struct totals {
    uint64_t programs, runs, differences;
    uint64_t statistics[STATISTIC_COUNT];
};

/* Adds to `totals`, and returns whether there was no difference. Any thread may call it. */
bool check_program(const struct matrix *matrix, uint64_t seed, struct totals *totals);

uint64_t total_of(const struct totals *totals, const char *key);
void add_totals(struct totals *sum, const struct totals *more);

#endif
