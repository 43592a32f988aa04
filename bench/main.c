/* rwbench: the command line and the output. */
#include "bench/bench.h"

#include <err.h>
#include <getopt.h>
#include <rootwalk/jemalloc.h>
#include <stdlib.h>
#include <time.h>

typedef struct benchmark {
    const char *name, *summary;
    void (*run)(const rw_allocator *allocator);
} benchmark;

static const benchmark benchmarks[] = {
    {"scan", "time to scan a frame, beside Boehm GC and a bare frame-pointer walk", bench_scan},
    {"threads", "time to stop threads, beside Boehm GC; polls and native calls", bench_threads},
    {"fibers", "time to scan 1,000 to 100,000 parked fibers", bench_fibers},
    {"deopt", "time to mark up to 100,000 frames; scans with deoptimisation data", bench_deopt},
    {"maps", "bytes of map for each safepoint and body, beside LLVM's section", bench_maps},
    {"register", "time and memory to import 100,000 and a million safepoints", bench_register},
};

enum { BENCHMARKS = sizeof benchmarks / sizeof *benchmarks, EXIT_USAGE = 2 };

static bool as_json;

void report(const char *bench, const char *case_name, const char *system, double value,
            const char *unit)
{
    if (as_json)
        printf("{\"bench\":\"%s\",\"case\":\"%s\",\"system\":\"%s\",\"value\":%.3f,"
               "\"unit\":\"%s\"}\n",
               bench, case_name, system, value, unit);
    else
        printf("%-9s %-20s %-13s %10.2f %s\n", bench, case_name, system, value, unit);
}

void require(rw_status status, const rw_error *error)
{
    if (status != RW_OK)
        errx(EXIT_FAILURE, "%s", error->message);
}

double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

uint32_t pick(uint32_t bound)
{
    return (uint32_t)lrand48() % bound;
}

static void print_usage(FILE *to)
{
    (void)fprintf(to,
                  "usage: rwbench [--json] [NAME...]\n"
                  "Runs the named benchmarks, or all. Compare figures only within one run.\n\n");
    for (size_t i = 0; i < BENCHMARKS; i++)
        (void)fprintf(to, "  %-9s %s\n", benchmarks[i].name, benchmarks[i].summary);
}

static size_t find_benchmark(const char *name)
{
    for (size_t i = 0; i < BENCHMARKS; i++)
        if (strcmp(benchmarks[i].name, name) == 0)
            return i;
    errx(EXIT_USAGE, "there is no benchmark '%s'; --help lists them", name);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"json", 0, NULL, 'j'}, {"help", 0, NULL, 'h'}, {0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option != 'j') {
            print_usage(option == 'h' ? stdout : stderr);
            return option == 'h' ? EXIT_SUCCESS : EXIT_USAGE;
        }
        as_json = true;
    }
    bool named[BENCHMARKS] = {0};
    for (int i = optind; i < argc; i++)
        named[find_benchmark(argv[i])] = true;

    rw_allocator allocator = {0};
    rw_error error;
    require(rw_jemalloc_create(&allocator, &error), &error);
    if (!as_json)
        printf("%-9s %-20s %-13s %10s %s\n", "bench", "case", "system", "value", "unit");
    for (size_t i = 0; i < BENCHMARKS; i++) {
        srand48(1);
        if (named[i] || optind == argc)
            benchmarks[i].run(&allocator);
    }
    rw_jemalloc_destroy(&allocator);
    return EXIT_SUCCESS;
}
