/* usage: mutate RWVM SAMPLE...
 * Drops each map entry that the samples exercise, one at a time, and counts how many of those
 * mutants fail under stress and how many the verifier names. */
#include "tests/mutate/support/trial.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct tally {
    size_t idle, mutants, caught, named, named_first;
} tally;

/* Under full stress, following a stale pointer faults, unless a pinned object shares its page. */
static const char *explain_survivor(const mutant *survivor)
{
    for (int seed = 1; seed <= 8; seed++) {
        char options[40];
        (void)snprintf(options, sizeof options, "--deopt-stress --seed=%d", seed);
        if (try_mutant(survivor, options).is_caught)
            return "caught with --deopt-stress";
    }
    return "never followed";
}

static void judge(const mutant *tried, tally *counts)
{
    verdict result = try_mutant(tried, "");
    counts->mutants++;
    counts->caught += result.is_caught;
    counts->named += result.rank > 0;
    counts->named_first += result.rank == 1;
    if (result.is_caught && (result.rank || tried->kind > REGISTER))
        return;
    printf("%s %s: %s%s\n    MUTANT=%s %s\n", kind_names[tried->kind], tried->place,
           result.is_caught ? "caught, but not named" : "survived; ",
           result.is_caught ? "" : explain_survivor(tried), tried->id, tried->command);
}

int main(int argc, char **argv)
{
    static const char *const tiers[] = {"baseline", "opt", "mixed"};
    tally counts[ENTRY_KINDS] = {0};
    for (int sample = 2; sample < argc; sample++) {
        census all = {0};
        for (size_t i = 0; i < sizeof tiers / sizeof *tiers; i++) {
            char command[sizeof all.mutants->command];
            (void)snprintf(command, sizeof command, "%s --tier=%s --gc-stress=full --verify %s",
                           argv[1], tiers[i], argv[sample]);
            take_census(&all, command);
        }
        for (const mutant *next = all.mutants; next < all.mutants + all.count; next++)
            if (next->is_exercised)
                judge(next, &counts[next->kind]);
            else
                counts[next->kind].idle++;
        free(all.mutants);
        (void)fflush(stdout);
    }

    tally sum = {0};
    printf("%-9s %8s %8s %8s %8s %8s\n", "kind", "idle", "mutants", "caught", "named", "first");
    for (entry_kind kind = SLOT; kind < ENTRY_KINDS; kind++) {
        const tally *row = &counts[kind];
        printf("%-9s %8zu %8zu %8zu %8zu %8zu\n", kind_names[kind], row->idle, row->mutants,
               row->caught, row->named, row->named_first);
        sum.mutants += row->mutants;
        sum.caught += row->caught;
    }
    size_t roots_caught = counts[SLOT].caught + counts[REGISTER].caught;
    size_t named = counts[SLOT].named + counts[REGISTER].named;
    printf("mutants=%zu caught=%zu roots_caught=%zu named=%zu\n", sum.mutants, sum.caught,
           roots_caught, named);
    return sum.mutants && sum.caught * 100 >= sum.mutants * 95 && named * 100 >= roots_caught * 90
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}
