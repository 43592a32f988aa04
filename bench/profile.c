/* How much `rwvm --profile` slows a program at 1 kHz. */
#include "bench/bench.h"

#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 60, PATH_SIZE = 32 };

/* It builds and counts trees, under as many frames as its argument says. */
static const char source[] = "record Tree { left: Tree; right: Tree; }\n"
                             "fn build(depth: int): Tree {\n"
                             "    if depth == 0 { return new Tree; }\n"
                             "    return new Tree(build(depth - 1), build(depth - 1));\n"
                             "}\n"
                             "fn count(tree: Tree): int {\n"
                             "    if tree.left == null { return 1; }\n"
                             "    return count(tree.left) + count(tree.right) + 1;\n"
                             "}\n"
                             "@opt fn descend(frames: int): int {\n"
                             "    if frames > 0 { return descend(frames - 1) + 1; }\n"
                             "    var nodes = 0;\n"
                             "    for i in 0..5000 { nodes = nodes + count(build(10)); }\n"
                             "    return nodes;\n"
                             "}\n"
                             "fn main() {\n"
                             "    if descend(arg(0, 0)) != 5000 * 2047 + arg(0, 0) { throw 0; }\n"
                             "}\n";

/* A file with no name to clean up, which rwvm inherits. */
static void make_file(char path[static PATH_SIZE], const char *text)
{
    int file = memfd_create("rwbench", 0);
    if (file < 0 || write(file, text, strlen(text)) < 0)
        err(EXIT_FAILURE, "cannot make a file for rwvm");
    (void)snprintf(path, PATH_SIZE, "/dev/fd/%d", file);
}

static double milliseconds_of(char *const *words)
{
    double start = nanoseconds();
    pid_t child;
    int status;
    if (posix_spawn(&child, words[0], NULL, NULL, words, environ) != 0 ||
        waitpid(child, &status, 0) != child || status != 0)
        errx(EXIT_FAILURE, "%s failed", words[0]);
    return (nanoseconds() - start) / 1e6;
}

static double count_samples(const char *path)
{
    FILE *file = fopen(path, "r");
    char *line = NULL;
    double total = 0;
    for (size_t size = 0; file && getline(&line, &size, file) > 0;)
        total += strtod(strrchr(line, ' '), NULL);
    free(line);
    if (!file || fclose(file) != 0 || total == 0)
        errx(EXIT_FAILURE, "rwvm took no samples");
    return total;
}

static void compare(char *vm, const char *case_name, char *frames)
{
    if (!is_wanted(case_name, NULL))
        return;
    char program[PATH_SIZE], folded[PATH_SIZE], option[2 * PATH_SIZE];
    make_file(program, source);
    make_file(folded, "");
    (void)snprintf(option, sizeof option, "--profile=%s", folded);
    series plain = {0}, sampled = {0}, slowdowns = {0}, rates = {0};
    for (uint32_t round = round_count(ROUNDS); round > 0; round--) {
        double times[2] = {0};
        for (uint32_t turn = round; turn < round + 2; turn++)
            times[turn % 2] =
                milliseconds_of(turn % 2 ? (char *[]){vm, option, program, frames, NULL}
                                         : (char *[]){vm, program, frames, NULL});
        double without = times[0], with = times[1];
        series_add(&plain, without);
        series_add(&sampled, with);
        series_add(&slowdowns, 100 * (with / without - 1));
        series_add(&rates, 1000 * count_samples(folded) / with);
    }
    report_figure("profile", case_name, "plain", figure_of(&plain, LEAST), "ms");
    report_figure("profile", case_name, "sampled", figure_of(&sampled, LEAST), "ms");
    report_figure("profile", case_name, "slowdown", figure_of(&slowdowns, MEDIAN), "%");
    report_figure("profile", case_name, "rate", figure_of(&rates, MEDIAN), "Hz");
    series_clear(&plain);
    series_clear(&sampled);
    series_clear(&slowdowns);
    series_clear(&rates);
}

void bench_profile(const rw_allocator *allocator)
{
    (void)allocator;
    char *vm = path_beside("rwvm");
    stay_on_this_core();
    compare(vm, "shallow", "0");
    compare(vm, "depth-100", "100");
    free(vm);
}
