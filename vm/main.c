/* The command line. */
#include "vm/vm.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, MAX_HOT = 1000000, MAX_PROFILE_RATE = 20000 };

static const char help[] =
    "usage: rwvm [OPTION...] FILE [ARG...]\n"
    "Runs a program in rootwalk's reference VM.\n"
    "\n"
    "  --tier=TIER         interp, baseline, opt, or mixed (the default), which\n"
    "                      compiles the functions that are called often\n"
    "  --seed=N            in mixed, pick each function's tier at random; also seeds\n"
    "                      the two kinds of stress\n"
    "  --hot=N             in mixed, use opt after N calls or laps of a loop (default 100)\n"
    "  --gc-stress[=full]  collect at every allocation, poll and resolve; with full,\n"
    "                      move every object every time\n"
    "  --deopt-stress      mark random frames for deoptimisation at every safepoint\n"
    "  --fail-compile=N    for testing, make the Nth compilation fail\n"
    "  --debug             stop at the first statement, and take commands from stdin\n"
    "  --heap-limit=SIZE   bytes of objects, as in 64M (default 1G)\n"
    "  --stack-limit=SIZE  bytes of stack for each thread (default 1G)\n"
    "  --profile=FILE      sample every thread, and write folded stacks at the end\n"
    "  --profile-rate=N    samples a second, up to 20000 (default 1000)\n"
    "  --perf-map          name compiled code for perf, in /tmp/perf-PID.map\n"
    "  --verify            check the roots at every collection; with stress, name the\n"
    "                      slot or register that a map left out\n"
    "  --dump-stack=N      print the stack on stderr at the Nth collection; N,json\n"
    "                      prints it as JSON\n"
    "  --stats             print the collector's counts on stderr at the end\n"
    "  --help              print this\n"
    "  --version           print the version\n";

static const struct option known_options[] = {
    {"tier", required_argument, NULL, 't'},
    {"seed", required_argument, NULL, 's'},
    {"hot", required_argument, NULL, 'n'},
    {"gc-stress", optional_argument, NULL, 'g'},
    {"deopt-stress", no_argument, NULL, 'o'},
    {"fail-compile", required_argument, NULL, 'f'},
    {"debug", no_argument, NULL, 'D'},
    {"heap-limit", required_argument, NULL, 'H'},
    {"stack-limit", required_argument, NULL, 'S'},
    {"profile", required_argument, NULL, 'p'},
    {"profile-rate", required_argument, NULL, 'r'},
    {"perf-map", no_argument, NULL, 'm'},
    {"verify", no_argument, NULL, 'v'},
    {"dump-stack", required_argument, NULL, 'd'},
    {"stats", no_argument, NULL, 'c'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static struct pool messages;

static _Noreturn void reject(const char *option, const char *wanted)
{
    errx(EXIT_USAGE, "--%s takes %s, not '%s'", option, wanted, pool_escape(&messages, optarg));
}

/* Returns what follows the digits, or NULL if there are none or too many. */
static const char *read_number(uint64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(optarg, &end, 10);
    return errno || !isdigit((unsigned char)*optarg) ? NULL : end;
}

static uint64_t parse_number(const char *option, uint64_t least)
{
    uint64_t number = 0;
    const char *rest = read_number(&number);
    if (!rest || *rest || number < least)
        reject(option, least ? "a positive whole number" : "a whole number below 2^64");
    return number;
}

static uint32_t parse_count(const char *option, uint32_t most)
{
    uint64_t number = 0;
    const char *rest = read_number(&number);
    if (!rest || *rest || number < 1 || number > most)
        reject(option, pool_format(&messages, "a whole number from 1 to %u", most));
    return (uint32_t)number;
}

static void parse_dump(struct options *options)
{
    const char *rest = read_number(&options->dump_at);
    if (!rest || !options->dump_at || (*rest && strcmp(rest, ",json") != 0))
        reject("dump-stack", "N or N,json, where N is a positive whole number");
    options->dump_format = *rest ? RW_DUMP_JSON : RW_DUMP_TEXT;
}

static size_t parse_size(const char *option)
{
    static const char *const units[] = {"", "K", "M", "G"};
    const uint64_t least = UINT64_C(64) << 10, most = UINT64_C(1024) << 30;
    uint64_t number = 0;
    const char *rest = read_number(&number);
    for (unsigned i = 0; rest && i < sizeof units / sizeof *units; i++)
        if (strcasecmp(rest, units[i]) == 0 && number <= most >> 10 * i &&
            number << 10 * i >= least)
            return number << 10 * i;
    reject(option, "a size from 64K to 1024G");
}

static enum tier parse_tier(void)
{
    for (enum tier tier = TIER_INTERP; tier <= TIER_MIXED; tier++)
        if (strcmp(optarg, tier_names[tier]) == 0)
            return tier;
    reject("tier", "interp, baseline, opt or mixed");
}

static void apply_option(struct options *options, int letter)
{
    switch (letter) {
    case 't':
        options->tier = parse_tier();
        break;
    case 's':
        options->seed = parse_number("seed", 0);
        options->seeded = true;
        break;
    case 'n':
        options->hot = parse_count("hot", MAX_HOT);
        break;
    case 'g':
        if (optarg && strcmp(optarg, "full") != 0)
            reject("gc-stress", "full or no value");
        options->stress = optarg ? RW_STRESS_FULL : RW_STRESS_MIXED;
        break;
    case 'o':
        options->deopt_stress = true;
        break;
    case 'f':
        options->failing_compile = parse_number("fail-compile", 1);
        break;
    case 'D':
        options->debug = true;
        break;
    case 'H':
        options->heap_limit = parse_size("heap-limit");
        break;
    case 'S':
        options->stack_limit = parse_size("stack-limit");
        break;
    case 'v':
        options->verify = true;
        break;
    case 'd':
        parse_dump(options);
        break;
    case 'p':
        options->profile = optarg;
        break;
    case 'r':
        options->profile_rate = parse_count("profile-rate", MAX_PROFILE_RATE);
        break;
    case 'm':
        options->perf_map = true;
        break;
    case 'c':
        options->stats = true;
        break;
    case 'h':
        printf("%s", help);
        exit(EXIT_SUCCESS);
    case 'V':
        puts("rwvm (rootwalk) " RW_VERSION);
        exit(EXIT_SUCCESS);
    default:
        errx(EXIT_USAGE, "--help lists the options");
    }
}

int main(int argc, char **argv)
{
    struct options options = {.tier = TIER_MIXED,
                              .hot = 100,
                              .profile_rate = 1000,
                              .heap_limit = 1 << 30,
                              .stack_limit = 1 << 30};
    /* The "+" stops at FILE, so that the program's arguments may be negative. */
    for (int letter; (letter = getopt_long(argc, argv, "+", known_options, NULL)) != -1;)
        apply_option(&options, letter);
    if (optind == argc)
        errx(EXIT_USAGE, "no file to run; --help shows the usage");
    options.source = argv[optind];
    options.arguments = &argv[optind + 1];
    options.argument_count = (uint32_t)(argc - optind - 1);

    struct program program;
    program_compile(&program, options.source, options.debug);
    run_program(&program, &options);
    program_free(&program);
    return EXIT_SUCCESS;
}
