/* Runs a workload, and measures the process. */
#include "bench/gc/trial.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_PAUSES = 1 << 16 };

static double pauses[MOST_PAUSES];
static size_t pause_count;

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void pause_begins(void)
{
    if (pause_count == MOST_PAUSES)
        errx(EXIT_FAILURE, "there were more than %d pauses", MOST_PAUSES);
    pauses[pause_count] = seconds();
}

void pause_ends(void)
{
    pauses[pause_count] = (seconds() - pauses[pause_count]) * 1e6;
    pause_count++;
}

static int compare_pauses(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Of the sorted pauses, by nearest rank. */
static double percentile(size_t percent)
{
    return pause_count ? pauses[(pause_count * percent + 99) / 100 - 1] : 0;
}

/* getrusage would count what the parent held before the exec. */
static double peak_mib(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);) {
        if (strncmp(line, key, strlen(key)) == 0) {
            (void)fclose(status);
            return strtod(line + strlen(key), NULL) / 1024;
        }
    }
    errx(EXIT_FAILURE, "/proc/self/status does not give the peak memory");
}

int main(int argc, char **argv)
{
    if (argc != 2 || (strcmp(argv[1], "binary-trees") != 0 && strcmp(argv[1], "gcbench") != 0))
        errx(EXIT_FAILURE, "`rwbench gc` runs this program, with binary-trees or gcbench");
    double start = seconds();
    start_allocator();
    trial result = {.checksum = strcmp(argv[1], "gcbench") == 0 ? gcbench() : binary_trees()};
    result.measured[TIME] = (seconds() - start) * 1e3;
    result.measured[PEAK_MIB] = peak_mib();
    qsort(pauses, pause_count, sizeof *pauses, compare_pauses);
    result.pauses = pause_count;
    result.measured[MEDIAN_PAUSE] = percentile(50);
    result.measured[P99_PAUSE] = percentile(99);
    result.measured[LONGEST_PAUSE] = percentile(100);
    return fwrite(&result, sizeof result, 1, stdout) == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
