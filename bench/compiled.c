/* A whole minor collection under frames that a compiler laid out, beside OCaml's. Every system is a
 * peer that runs the same generated program; bench/compiled/ has the generator and the peers. */
#include "bench/peer.h"
#include "bench/tower.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

enum { ROUNDS = 200, SAMPLES = 4, SHALLOW_DEPTH = 30, NAME_SIZE = 32 };

typedef enum build { DEFAULT, FP, REGISTERS, VM, OCAML, BUILDS } build;

/* The names of their programs too. */
static const char *const build_names[BUILDS] = {"default", "fp", "registers", "vm", "ocaml"};

typedef struct workload {
    const char *name;
    uint32_t depth, young_percent;
    bool is_whole; /* nothing is subtracted, and only llc's default build meets OCaml */
} workload;

static const workload workloads[] = {
    {"none", TOWER_DEPTH, .young_percent = 0},
    {"tenth", TOWER_DEPTH, .young_percent = 10},
    {"all", TOWER_DEPTH, .young_percent = 100},
    {"shallow", SHALLOW_DEPTH, .is_whole = true},
};

enum { WORKLOADS = sizeof workloads / sizeof *workloads };

/* Each has a process of its own, so that no case finds another's addresses in its dead slots. */
typedef struct player {
    bool plays;
    peer peer;
    series times, times_at_depth_0;
} player;

/* The builds that run one workload. */
typedef struct contest {
    const workload *of;
    char cases[OCAML][NAME_SIZE]; /* by build; empty if that has none */
    player players[BUILDS];
    uint64_t *checksums; /* by seed; 0 until some build has run that stack */
} contest;

static void start_player(player *started, build of)
{
    static bool has_warned[BUILDS];
    const char *name = build_names[of], *program = generated_program();
    char *path = path_beside("compiled/%s/%s", program, name);
    char *source = path_beside("compiled/%s/program.rw", program);
    const char *const arguments[BUILDS] = {[REGISTERS] = "--registers", [VM] = source};
    started->plays = peer_start(&started->peer, name, path, arguments[of]);
    if (!started->plays && !has_warned[of])
        warnx("leaving out the program '%s', which is not built; "
              "`make deps bench-peers BENCH_PROGRAM=%s` builds it",
              name, program);
    has_warned[of] |= !started->plays;
    free(path);
    free(source);
}

static void open_contest(contest *opened, const workload *of, uint32_t rounds)
{
    *opened = (contest){of, .checksums = allocate_array(rounds, sizeof(uint64_t))};
    bool needs_ocaml = false;
    for (build each = DEFAULT; each < (of->is_whole ? FP : OCAML); each++) {
        char *name = opened->cases[each];
        if (of->is_whole)
            (void)snprintf(name, NAME_SIZE, "%s", of->name);
        else
            (void)snprintf(name, NAME_SIZE, "%s-%s", build_names[each], of->name);
        if (is_wanted(name, "rootwalk"))
            start_player(&opened->players[each], each);
        needs_ocaml |= is_wanted(name, "ocaml");
    }
    if (needs_ocaml)
        start_player(&opened->players[OCAML], OCAML);
}

static void take_turn(contest *played, player *by, uint32_t seed)
{
    const workload *of = played->of;
    /* After one collection, nothing on a stack is young. */
    peer_request request = {seed, .young_percent = of->young_percent,
                            .samples = of->young_percent ? 1 : SAMPLES};
    if (!of->is_whole)
        peer_ask(&by->peer, request, &by->times_at_depth_0);
    request.depth = of->depth;
    uint64_t found = peer_ask(&by->peer, request, &by->times), *agreed = &played->checksums[seed];
    if (*agreed && found != *agreed)
        errx(EXIT_FAILURE, "%s: '%s' has checksum %" PRIu64 ", but another build has %" PRIu64,
             of->name, by->peer.name, found, *agreed);
    *agreed = found;
}

/* Each build gets every stack, but in a round of its own, as in `scan`. */
static void play_round(contest *played, uint32_t round, uint32_t rounds)
{
    for (build each = DEFAULT; each < BUILDS; each++)
        if (played->players[each].plays)
            take_turn(played, &played->players[each], (round + each * rounds / BUILDS) % rounds);
}

static void report_player(const contest *in, const char *case_name, const char *system, build by)
{
    const player *timed = &in->players[by];
    if (!timed->plays)
        return;
    figure least = figure_of(&timed->times, LEAST);
    if (!in->of->is_whole)
        least = figure_per(figure_less(least, figure_of(&timed->times_at_depth_0, LEAST)),
                           in->of->depth);
    report_figure("compiled", case_name, system, least, in->of->is_whole ? "ns" : "ns/frame");
}

static void close_contest(contest *closed)
{
    for (build each = DEFAULT; each < OCAML && *closed->cases[each]; each++) {
        report_player(closed, closed->cases[each], "rootwalk", each);
        report_player(closed, closed->cases[each], "ocaml", OCAML);
    }
    for (player *each = closed->players; each < closed->players + BUILDS; each++) {
        if (each->plays)
            peer_stop(&each->peer);
        series_clear(&each->times);
        series_clear(&each->times_at_depth_0);
    }
    free(closed->checksums);
}

void bench_compiled(const rw_allocator *allocator)
{
    (void)allocator;
    contest contests[WORKLOADS];
    uint32_t rounds = round_count(ROUNDS);
    stay_on_this_core();
    for (size_t i = 0; i < WORKLOADS; i++)
        open_contest(&contests[i], &workloads[i], rounds);
    for (uint32_t round = 0; round < rounds; round++)
        for (size_t i = 0; i < WORKLOADS; i++)
            play_round(&contests[i], round, rounds);
    for (size_t i = 0; i < WORKLOADS; i++)
        close_contest(&contests[i]);
}
