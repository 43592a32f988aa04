/* The time from the start of a process to its exit, beside that of an OCaml program with as many
 * call sites. bench/startup/ has the programs, which check their own work. */
#include "bench/bench.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 100, NANOSECONDS_IN_MICRO = 1000 };
enum { ROOTWALK, OCAML, SYSTEMS };

static const char *const system_names[SYSTEMS] = {"rootwalk", "ocaml"};

/* The files are in the folder startup/, beside rwbench. */
typedef struct workload {
    const char *name;
    const char *programs[SYSTEMS];
    const char *map_file; /* the argument of rootwalk's program, or NULL */
} workload;

static const workload workloads[] = {
    {"map-file-100000", {"100000/map-file", "100000/ocaml"}, "100000/map-file.rwmf"},
    {"section-5000", {"5000/section", "5000/ocaml"}, NULL},
    {"section-100000", {"100000/section", "100000/ocaml"}, NULL},
};

/* Returns the path, which the caller frees; or NULL if the program has not been built. */
static char *find_program(const char *name)
{
    char *path = path_beside("startup/%s", name);
    if (access(path, X_OK) == 0)
        return path;
    warnx("leaving out the program 'startup/%s', which is not built; `make deps bench-peers` "
          "builds it",
          name);
    free(path);
    return NULL;
}

static double time_process(char *path, char *argument)
{
    pid_t child;
    int status;
    double start = nanoseconds();
    if (posix_spawn(&child, path, NULL, NULL, (char *[]){path, argument, NULL}, environ) != 0 ||
        waitpid(child, &status, 0) != child)
        errx(EXIT_FAILURE, "cannot run %s", path);
    double taken = nanoseconds() - start;
    if (status != 0)
        errx(EXIT_FAILURE, "%s has failed", path);
    return taken;
}

static void run_workload(const workload *of)
{
    char *paths[SYSTEMS];
    char *arguments[SYSTEMS] = {of->map_file ? path_beside("startup/%s", of->map_file) : NULL};
    series times[SYSTEMS] = {0};
    for (size_t i = 0; i < SYSTEMS; i++)
        paths[i] = is_wanted(of->name, system_names[i]) ? find_program(of->programs[i]) : NULL;
    for (uint32_t round = 0; round < round_count(ROUNDS); round++)
        for (size_t i = 0; i < SYSTEMS; i++)
            if (paths[i])
                series_add(&times[i], time_process(paths[i], arguments[i]));
    for (size_t i = 0; i < SYSTEMS; i++) {
        if (paths[i])
            report_figure("startup", of->name, system_names[i],
                          figure_per(figure_of(&times[i], MEDIAN), NANOSECONDS_IN_MICRO), "us");
        series_clear(&times[i]);
        free(paths[i]);
        free(arguments[i]);
    }
}

void bench_startup(const rw_allocator *allocator)
{
    (void)allocator;
    stay_on_this_core();
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        run_workload(&workloads[i]);
}
