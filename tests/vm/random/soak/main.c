/* rwsoak: checks random programs on every core, for as long as asked. */
#include "tests/vm/random/support/generate.h"
#include "tests/vm/random/support/matrix.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

enum { EXIT_USAGE = 2, MAX_JOBS = 1024, MAX_DIFFERENCES = 20 };

static const char help[] =
    "usage: rwsoak [OPTION...] FOLDER REFERENCE SUBJECT\n"
    "       rwsoak --print=SEED\n"
    "Compares random programs under the command SUBJECT, in every tier under stress, with the\n"
    "interpreter of the command REFERENCE. Keeps those that differ in FOLDER, and stops at 20.\n"
    "\n"
    "  --first=SEED   the first program (default 0)\n"
    "  --programs=N   stop after this many\n"
    "  --seconds=N    stop after this long (default 60, without --programs)\n"
    "  --rows=N       runs of each program, in rotation (default 9, which is all)\n"
    "  --jobs=N       programs at once (default: one for each core)\n"
    "  --print=SEED   only print that program\n";

static const struct option known_options[] = {
    {"first", required_argument, NULL, 'f'},   {"programs", required_argument, NULL, 'n'},
    {"seconds", required_argument, NULL, 's'}, {"rows", required_argument, NULL, 'r'},
    {"jobs", required_argument, NULL, 'j'},    {"print", required_argument, NULL, 'p'},
    {"help", no_argument, NULL, 'h'},          {0},
};

struct soak {
    struct matrix matrix;
    uint64_t first, programs, seconds, jobs; /* 0 programs or seconds is no limit */
    time_t start;
    pthread_mutex_t lock; /* for what follows */
    uint64_t begun;
    struct totals totals;
};

static time_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec;
}

static bool is_over(const struct soak *soak)
{
    return (soak->programs && soak->begun == soak->programs) ||
           (soak->seconds && (uint64_t)(now() - soak->start) > soak->seconds) ||
           soak->totals.differences >= MAX_DIFFERENCES;
}

static void *work(void *context)
{
    struct soak *soak = context;
    pthread_mutex_lock(&soak->lock);
    while (!is_over(soak)) {
        uint64_t seed = soak->first + soak->begun++;
        struct totals totals = {0};
        pthread_mutex_unlock(&soak->lock);
        check_program(&soak->matrix, seed, &totals);
        pthread_mutex_lock(&soak->lock);
        add_totals(&soak->totals, &totals);
    }
    pthread_mutex_unlock(&soak->lock);
    return NULL;
}

static uint64_t parse_number(const char *option, uint64_t least, uint64_t most)
{
    char *end = NULL;
    errno = 0;
    uint64_t number = strtoull(optarg, &end, 10);
    if (errno || !isdigit((unsigned char)*optarg) || *end || number < least || number > most)
        errx(EXIT_USAGE, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
             option, least, most, optarg);
    return number;
}

static void apply_option(struct soak *soak, int letter)
{
    switch (letter) {
    case 'f':
        soak->first = parse_number("first", 0, UINT64_MAX);
        break;
    case 'n':
        soak->programs = parse_number("programs", 1, UINT64_MAX);
        break;
    case 's':
        soak->seconds = parse_number("seconds", 1, UINT64_MAX);
        break;
    case 'r':
        soak->matrix.rows = (uint32_t)parse_number("rows", 1, MATRIX_ROWS);
        break;
    case 'j':
        soak->jobs = parse_number("jobs", 1, MAX_JOBS);
        break;
    case 'p':
        generate_program(stdout, parse_number("print", 0, UINT64_MAX));
        exit(EXIT_SUCCESS);
    case 'h':
        printf("%s", help);
        exit(EXIT_SUCCESS);
    default:
        errx(EXIT_USAGE, "--help lists the options");
    }
}

static uint64_t count_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        err(EXIT_FAILURE, "cannot count the cores");
    return (uint64_t)CPU_COUNT(&cores);
}

int main(int argc, char **argv)
{
    struct soak soak = {
        .matrix = {.rows = MATRIX_ROWS, .report = stdout},
        .jobs = count_cores(),
        .start = now(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    for (int letter; (letter = getopt_long(argc, argv, "", known_options, NULL)) != -1;)
        apply_option(&soak, letter);
    if (argc - optind != 3)
        errx(EXIT_USAGE, "expected a folder and two commands; --help shows the usage");
    soak.matrix.folder = argv[optind];
    soak.matrix.reference = argv[optind + 1];
    soak.matrix.subject = argv[optind + 2];
    if (!soak.programs && !soak.seconds)
        soak.seconds = 60;

    pthread_t workers[MAX_JOBS];
    uint64_t jobs = soak.jobs;
    for (uint64_t i = 0; i < jobs; i++) {
        errno = pthread_create(&workers[i], NULL, work, &soak);
        if (errno)
            err(EXIT_FAILURE, "cannot start a thread");
    }
    for (uint64_t i = 0; i < jobs; i++)
        pthread_join(workers[i], NULL);

    const struct totals *totals = &soak.totals;
    printf("programs=%" PRIu64 " runs=%" PRIu64, totals->programs, totals->runs);
    for (size_t i = 0; i < STATISTIC_COUNT; i++)
        printf(" %s=%" PRIu64, statistic_keys[i], totals->statistics[i]);
    printf(" differences=%" PRIu64 "\n", totals->differences);
    return totals->differences ? EXIT_FAILURE : EXIT_SUCCESS;
}
