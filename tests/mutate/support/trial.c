#include "tests/mutate/support/trial.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const kind_names[] = {"slot", "register", "derived", "save"};

static void read_all(FILE *file, char *text, size_t size)
{
    text[fread(text, 1, size - 1, file)] = '\0';
}

/* Returns its stderr. A mutant may loop for ever, or dump core. */
static FILE *run(const char *setting, const char *command, char *output, size_t size, int *status)
{
    FILE *errors = tmpfile();
    char *line = NULL;
    if (!errors || asprintf(&line, "ulimit -c 0; %s exec timeout 60 %s %s 2>/dev/fd/%d", setting,
                            EMULATOR, command, fileno(errors)) < 0)
        err(EXIT_FAILURE, "%s", command);
    FILE *out = popen(line, "r");
    if (!out)
        err(EXIT_FAILURE, "%s", line);
    read_all(out, output, size);
    *status = pclose(out);
    free(line);
    return errors;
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
    int status;
    FILE *errors = run("", command, met.output, sizeof met.output, &status);
    if (status != 0)
        errx(EXIT_FAILURE, "%s fails with no entry dropped", command);
    (void)snprintf(met.command, sizeof met.command, "%s", command);
    char progress[8], kind[12];
    while (fscanf(errors, "%7s %11s %47s %127[^\n]", progress, kind, met.id, met.place) == 4) {
        for (met.kind = SLOT; met.kind < SAVE && strcmp(kind_names[met.kind], kind) != 0;)
            met.kind++;
        met.is_exercised = strcmp(progress, "used") == 0;
        mutant *known = find_or_add(all, &met);
        if (!known->is_exercised)
            *known = met;
    }
    (void)fclose(errors);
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
    char setting[sizeof tried->id + 8], output[sizeof tried->output];
    (void)snprintf(setting, sizeof setting, "MUTANT=%s", tried->id);
    char command[2 * sizeof tried->command];
    int length = (int)strcspn(tried->command, " ");
    (void)snprintf(command, sizeof command, "%.*s %s%s", length, tried->command, options,
                   tried->command + length);
    int status;
    FILE *errors = run(setting, command, output, sizeof output, &status);
    verdict result = {.is_caught = status != 0 || strcmp(output, tried->output) != 0};
    read_all(errors, result.report, sizeof result.report);
    (void)fclose(errors);
    if (strstr(result.report, "the entry is still there"))
        errx(EXIT_FAILURE, "%s: %s could not be dropped", tried->command, tried->place);
    result.rank = rank_of(tried->place, result.report);
    return result;
}
