/* A trial runs a host that is linked with tests/mutate/tool/wrap.c: as it is, and with one entry of
 * one map dropped. These end the process if the machinery itself fails. */
#ifndef TESTS_MUTATE_SUPPORT_TRIAL_H
#define TESTS_MUTATE_SUPPORT_TRIAL_H

#include <stdbool.h>
#include <stddef.h>

typedef enum entry_kind { SLOT, REGISTER, DERIVED, SAVE, ENTRY_KINDS } entry_kind;

extern const char *const kind_names[ENTRY_KINDS];

/* An entry of a safepoint that a collection has met. */
typedef struct mutant {
    entry_kind kind;
    /* The collection moved what it refers to; for a save, it found such a root or a frame there. */
    bool is_exercised;
    char id[48], place[128];
    char command[256];
    char output[2048]; /* as it should be */
} mutant;

typedef struct census {
    mutant *mutants;
    size_t count;
} census;

/* Adds the entries that `command` meets, but for those that are there already. */
void take_census(census *all, const char *command);

typedef struct verdict {
    bool is_caught;
    int rank; /* of the right safepoint and location in the report, from 1; or 0 */
    char report[1 << 14];
} verdict;

/* `options` go after the first word of its command. */
verdict try_mutant(const mutant *tried, const char *options);

#endif
