/* This file runs the hosts, and reads their lists of entries and their verifier's reports. */
#include "tests/mutate/support/trial.h"

#include "tests/support/process.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const kind_names[] = {"slot", "register", "derived", "save"};

/* A mutant may loop for ever, or dump core. */
static void run(process *host, const char *setting, const char *command)
{
    run_process(host, BY_SHELL | MAY_NOT_END, "ulimit -c 0; %s exec %s %s", setting, EMULATOR,
                command);
}

static mutant *find_or_add(census *all, const mutant *met)
{
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->mutants[i].id, met->id) == 0)
            return &all->mutants[i];
    all->mutants = reallocarray(all->mutants, all->count + 1, sizeof *met);
    if (!all->mutants)
        errx(EXIT_FAILURE, "out of memory");
    return memcpy(&all->mutants[all->count++], met, sizeof *met);
}

void take_census(census *all, const char *command)
{
    mutant met = {0};
    process host;
    run(&host, "", command);
    if (host.status != 0)
        errx(EXIT_FAILURE, "%s fails with no entry dropped", command);
    (void)snprintf(met.command, sizeof met.command, "%s", command);
    (void)snprintf(met.output, sizeof met.output, "%s", host.out);
    char progress[8], kind[12], *rest = NULL;
    for (const char *line = strtok_r(host.err, "\n", &rest);
         line && sscanf(line, "%7s %11s %47s %127[^\n]", progress, kind, met.id, met.place) == 4;
         line = strtok_r(NULL, "\n", &rest)) {
        for (met.kind = SLOT; met.kind < SAVE && strcmp(kind_names[met.kind], kind) != 0;)
            met.kind++;
        met.is_exercised = strcmp(progress, "used") == 0;
        mutant *known = find_or_add(all, &met);
        if (!known->is_exercised)
            *known = met;
    }
    free_process(&host);
}

/* Each candidate is on an indented line of its own. */
static int rank_of(const char *place, const char *report)
{
    size_t length = strlen(place);
    for (int rank = 1; rank <= 3 && (report = strstr(report, "\n  ")); rank++) {
        report += strlen("\n  ");
        if (strncmp(report, place, length) == 0 && strchr(" \n", report[length]))
            return rank;
    }
    return 0;
}

verdict try_mutant(const mutant *tried, const char *options)
{
    char setting[sizeof tried->id + 8];
    (void)snprintf(setting, sizeof setting, "MUTANT=%s", tried->id);
    char command[2 * sizeof tried->command];
    int length = (int)strcspn(tried->command, " ");
    (void)snprintf(command, sizeof command, "%.*s %s%s", length, tried->command, options,
                   tried->command + length);
    process host;
    run(&host, setting, command);
    verdict result = {.is_caught = host.status != 0 ||
                                   strncmp(host.out, tried->output, sizeof tried->output - 1) != 0};
    (void)snprintf(result.report, sizeof result.report, "%s", host.err);
    free_process(&host);
    if (strstr(result.report, "the entry is still there"))
        errx(EXIT_FAILURE, "%s: %s could not be dropped", tried->command, tried->place);
    result.rank = rank_of(tried->place, result.report);
    return result;
}
