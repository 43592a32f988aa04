/* The time to scan one frame. Every turn is on a new stack, which no branch predictor can have
 * learnt. */
#include "bench/ocaml.h"
#include "roots/stack/state.h"

#include <err.h>
#include <gc/gc.h>
#include <stdlib.h>

enum { OBJECTS = TOWER_OBJECTS, GRANULE = 16, CHAIN_SLOTS = 4 };

/* Boehm's objects, which this array keeps alive at any depth. */
static uintptr_t addresses[OBJECTS];
static const tower_objects objects = {addresses, OBJECTS, TOWER_OLD_OBJECTS};
static uint64_t *marks;

static const tower *scanned;
static bool at_full_depth;

static void check_count(const char *what, size_t found, size_t at_depth)
{
    size_t expected = at_full_depth ? at_depth : 0;
    if (found != expected)
        errx(EXIT_FAILURE, "found %zu %s, not %zu", found, what, expected);
}

static size_t scan_with(void (*visit)(void *, const rw_batch *), uintptr_t low, uintptr_t high)
{
    size_t found = 0;
    rw_error error;
    rw_visitor visitor = {.visit = visit, .context = &found, .low = low, .high = high};
    require(rw_scan_stack(scanned->stack, &visitor, &error), &error);
    rw_settle_stack(scanned->stack);
    return found;
}

/* What any collector does with a root: is it in the heap, and is its object marked? */
static inline size_t count_marked_as(const rw_batch *batch, rw_type type)
{
    uintptr_t start = addresses[0], size = addresses[OBJECTS - 1] + 1 - start;
    size_t marked = 0;
    for (size_t i = 0; i < batch->count; i++) {
        uintptr_t offset = rw_slot_load(batch->format, type, batch->slots[i]) - start;
        if (offset < size)
            marked += marks[offset / GRANULE / 64] >> (offset / GRANULE % 64) & 1;
    }
    return marked;
}

static void count_marked(void *context, const rw_batch *batch)
{
    *(size_t *)context += batch->type == RW_REF ? count_marked_as(batch, RW_REF)
                                                : count_marked_as(batch, batch->type);
}

static void scan_young(void)
{
    size_t found =
        scan_with(count_marked, addresses[objects.first_young], addresses[OBJECTS - 1] + 1);
    check_count("young roots", found, scanned->holds.young_roots);
}

/* As on a processor without the vector instructions. The public API has no switch for that. */
static void scan_portably(void)
{
    bool was_wide = scanned->runtime->uses_simd;
    scanned->runtime->uses_simd = false;
    scan_young();
    scanned->runtime->uses_simd = was_wide;
}

static void scan_all(void)
{
    check_count("roots", scan_with(count_marked, 0, 0), scanned->holds.roots);
}

static void collect_with_boehm(void)
{
    GC_word before = GC_get_gc_no();
    GC_gcollect();
    if (GC_get_gc_no() != before + 1)
        errx(EXIT_FAILURE, "Boehm GC did not collect; its environment may forbid that");
}

/* The limit: no maps, and four slots read from every frame. */
static void follow_chain(void)
{
    const rw_exit_record *top = (const rw_exit_record *)scanned->stack->top;
    uintptr_t end = ((const rw_entry_record *)top->record.older)->sp;
    size_t frames = 0;
    rw_word sum = 0;
    for (uintptr_t fp = top->registers[machine.fp]; fp < end; fp = *(const rw_word *)fp, frames++)
        for (int i = 1; i <= CHAIN_SLOTS; i++)
            sum += ((const rw_word *)fp)[-i];
    __asm__ volatile("" : : "r"(sum));
    check_count("frames", frames - 1, scanned->depth);
}

static int compare_addresses(const void *left, const void *right)
{
    uintptr_t a = *(const uintptr_t *)left, b = *(const uintptr_t *)right;
    return (a > b) - (a < b);
}

static void make_objects(void)
{
    GC_INIT();
    for (size_t i = 0; i < OBJECTS; i++)
        addresses[i] = (uintptr_t)GC_MALLOC_ATOMIC(GRANULE);
    qsort(addresses, OBJECTS, sizeof *addresses, compare_addresses);
    marks = calloc((addresses[OBJECTS - 1] - addresses[0]) / GRANULE / 64 + 1, sizeof *marks);
    if (!marks || !addresses[0])
        errx(EXIT_FAILURE, "no memory for the objects");
    for (size_t i = 0; i < OBJECTS; i++) {
        size_t granule = (addresses[i] - addresses[0]) / GRANULE;
        *(rw_word *)addresses[i] = i;
        marks[granule / 64] |= UINT64_C(1) << granule % 64;
    }
}

typedef enum scanner { ROOTWALK, ALL, NO_FP, PORTABLE, OCAML, BOEHM, FP_CHAIN, SCANNERS } scanner;

static const struct {
    const char *name;
    void (*run)(void);
} scanners[SCANNERS] = {
    [ROOTWALK] = {"rootwalk", scan_young},
    [ALL] = {"rootwalk-all", scan_all},
    [NO_FP] = {"rootwalk-nofp", scan_young},
    [PORTABLE] = {"rootwalk-portable", scan_portably},
    [OCAML] = {"ocaml", NULL},
    [BOEHM] = {"boehm", collect_with_boehm},
    [FP_CHAIN] = {"fp-chain", follow_chain},
};

typedef struct scan_case {
    tower_shape shape;
    bool skips[SCANNERS];
    tower with_fp, without_fp;
    peer ocaml;
    series times[SCANNERS][2]; /* by whether at full depth */
    double frames[SCANNERS];   /* in all rounds */
} scan_case;

typedef struct method {
    const char *bench;
    uint32_t depth, rounds, samples;
    bool evicts;
    percentile rank;
} method;

static const method *followed;
static void (*timed)(void);
static series *times;

static void take_samples(void)
{
    for (uint32_t sample = 0; sample < followed->samples; sample++) {
        if (followed->evicts)
            evict_caches();
        double start = nanoseconds();
        timed();
        series_add(times, nanoseconds() - start);
    }
    if (at_full_depth && (timed == scan_young || timed == scan_all))
        tower_check(scanned);
}

static void open_case(scan_case *opened, const rw_allocator *allocator)
{
    tower_shape shape = opened->shape;
    shape.depth = followed->depth;
    bool *skips = opened->skips, needs_fp = false;
    for (scanner each = 0; each < SCANNERS; each++) {
        skips[each] |= !is_wanted(shape.name, scanners[each].name);
        needs_fp |= !skips[each] && each != NO_FP;
    }
    skips[OCAML] = skips[OCAML] || !ocaml_start(&opened->ocaml, &shape);
    if (needs_fp)
        tower_build(&opened->with_fp, &shape, &objects, allocator, take_samples);
    shape.omits_frame_pointer = true;
    if (!skips[NO_FP])
        tower_build(&opened->without_fp, &shape, &objects, allocator, take_samples);
}

static void take_turn(scan_case *played, scanner by, uint32_t seed)
{
    tower *dealt = by == NO_FP ? &played->without_fp : &played->with_fp;
    srand48(seed);
    tower_deal(dealt, &objects);
    played->frames[by] += (double)dealt->holds.frames;
    scanned = dealt;
    timed = scanners[by].run;
    for (int full = 0; full < 2; full++) {
        at_full_depth = full;
        times = &played->times[by][full];
        ocaml_climb climb = {dealt, seed, followed->samples, full, followed->evicts};
        if (by == OCAML)
            ocaml_sample(&played->ocaml, climb, times);
        else
            tower_climb(dealt, full);
    }
}

/* Each system gets every stack, but in a round of its own. Those that share the library's code
 * would otherwise train the branch predictor for one another. */
static void play_round(scan_case *played, uint32_t round, uint32_t rounds)
{
    for (scanner each = 0; each < SCANNERS; each++)
        if (!played->skips[each])
            take_turn(played, each, (round + each * rounds / SCANNERS) % rounds);
}

static void close_case(scan_case *closed, uint32_t rounds)
{
    for (scanner each = 0; each < SCANNERS; each++) {
        series *taken = closed->times[each];
        if (closed->skips[each])
            continue;
        figure extra =
            figure_less(figure_of(&taken[1], followed->rank), figure_of(&taken[0], followed->rank));
        report_figure(followed->bench, closed->shape.name, scanners[each].name,
                      figure_per(extra, closed->frames[each] / rounds), "ns/frame");
        series_clear(&taken[0]);
        series_clear(&taken[1]);
    }
    if (!closed->skips[OCAML])
        peer_stop(&closed->ocaml);
    if (closed->with_fp.runtime)
        tower_destroy(&closed->with_fp);
    if (closed->without_fp.runtime)
        tower_destroy(&closed->without_fp);
}

/* The cases are interleaved too, since some are judged by their ratio to others. */
static void measure(const method *by, scan_case *cases, size_t count, const rw_allocator *allocator)
{
    followed = by;
    stay_on_this_core();
    make_objects();
    for (size_t i = 0; i < count; i++)
        open_case(&cases[i], allocator);
    uint32_t rounds = round_count(by->rounds);
    for (uint32_t round = 0; round < rounds; round++)
        for (size_t i = 0; i < count; i++)
            play_round(&cases[i], round, rounds);
    for (size_t i = 0; i < count; i++)
        close_case(&cases[i], rounds);
    free(marks);
}

void bench_scan(const rw_allocator *allocator)
{
    static const method warm = {"scan", TOWER_DEPTH, .rounds = 200, .samples = 4, .rank = LEAST};
    scan_case cases[] = {
        {.shape = tower_recursive},
        {.shape = tower_scattered},
        {.shape = tower_varied},
        /* Gc.minor would move the young objects, so `minor` has that comparison. */
        {.shape = tower_young, .skips = {[OCAML] = true}},
        {.shape = {"unsized", 4096, 8, 0, 8, .omits_size = true},
         .skips = {[NO_FP] = true, [OCAML] = true, [BOEHM] = true}},
        {.shape = {"uncommon", 4096, 8, 0, 8, .shares_slots = true},
         .skips = {[NO_FP] = true, [OCAML] = true, [BOEHM] = true}},
        {.shape = {"alternating", 4096, 8, 0, 8, .alternates = true},
         .skips = {[NO_FP] = true, [OCAML] = true, [BOEHM] = true, [FP_CHAIN] = true}},
        {.shape = {"registers", 4096, 8, 0, 8, .uses_registers = true},
         .skips = {[OCAML] = true, [BOEHM] = true}},
        {.shape = {"mixed", 4096, 8, 0, 8, .is_mixed = true},
         .skips = {[OCAML] = true, [BOEHM] = true, [FP_CHAIN] = true}},
        {.shape = {"registers-young", 4096, 8, 0, 8, 10, .uses_registers = true},
         .skips = {[ALL] = true, [OCAML] = true, [BOEHM] = true, [FP_CHAIN] = true}},
        {.shape = {"mixed-young", 4096, 8, 0, 8, 10, .is_mixed = true},
         .skips = {[ALL] = true, [OCAML] = true, [BOEHM] = true, [FP_CHAIN] = true}},
        {.shape = {"types-young", 4096, 8, 0, 8, 10, .mixes_types = true},
         .skips =
             {[ALL] = true, [NO_FP] = true, [OCAML] = true, [BOEHM] = true, [FP_CHAIN] = true}},
        {.shape = {"base-pointer-young", 4096, 8, 0, 8, 10, .uses_base_pointer = true},
         .skips =
             {[ALL] = true, [NO_FP] = true, [OCAML] = true, [BOEHM] = true, [FP_CHAIN] = true}},
        {.shape = {"rules-young", 4096, 8, 0, 8, 10, .omits_safepoints = true},
         .skips = {[ALL] = true, [OCAML] = true, [BOEHM] = true, [FP_CHAIN] = true}},
        {.shape = {"million", 4096, 6, 4, 4, .idle_bodies = 16},
         .skips = {[NO_FP] = true, [OCAML] = true, [BOEHM] = true}},
    };
    measure(&warm, cases, sizeof cases / sizeof *cases, allocator);
}

void bench_cold(const rw_allocator *allocator)
{
    /* The least sample would be the one whose eviction worked worst. */
    static const method cold = {"cold",       1000,           .rounds = 40,
                                .samples = 1, .evicts = true, .rank = MEDIAN};
    scan_case cases[] = {
        {.shape = tower_recursive, .skips = {[PORTABLE] = true, [BOEHM] = true}},
        {.shape = tower_scattered, .skips = {[PORTABLE] = true, [BOEHM] = true}},
        {.shape = tower_varied, .skips = {[PORTABLE] = true, [BOEHM] = true}},
    };
    measure(&cold, cases, sizeof cases / sizeof *cases, allocator);
}
