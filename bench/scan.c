/* The time to scan one frame. Every system runs on the same stack, with the same objects. */
#include "bench/tower.h"

#include <err.h>
#include <gc/gc.h>
#include <math.h>
#include <stdlib.h>

enum { OBJECTS = 4096, GRANULE = 16, ROUNDS = 60, SAMPLES = 4, CHAIN_SLOTS = 4 };

static const tower_shape shapes[] = {
    {"recursive", 1, 6, 4, 4, .young_percent = 0},
    {"scattered", 4096, 6, 4, 4, .young_percent = 0},
    {"varied", 4096, 8, 0, 8, .young_percent = 0},
    {"young", 4096, 8, 0, 8, .young_percent = 10},
};

/* Boehm's objects, which this array keeps alive at any depth. */
static uintptr_t addresses[OBJECTS];
static const tower_objects objects = {addresses, OBJECTS, OBJECTS - OBJECTS / 10};
static uint64_t *marks;

static tower scanned;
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
    require(rw_scan_stack(scanned.stack, &visitor, &error), &error);
    rw_settle_stack(scanned.stack);
    return found;
}

/* What any collector does with a root: is it in the heap, and is its object marked? */
static void count_marked(void *context, const rw_batch *batch)
{
    uintptr_t start = addresses[0], size = addresses[OBJECTS - 1] + 1 - start;
    size_t marked = 0;
    for (size_t i = 0; i < batch->count; i++) {
        uintptr_t offset = *batch->slots[i].word - start;
        if (offset < size)
            marked += marks[offset / GRANULE / 64] >> (offset / GRANULE % 64) & 1;
    }
    *(size_t *)context += marked;
}

static void scan_young(void)
{
    size_t found =
        scan_with(count_marked, addresses[objects.first_young], addresses[OBJECTS - 1] + 1);
    check_count("young roots", found, scanned.young_roots);
}

static void scan_all(void)
{
    check_count("roots", scan_with(count_marked, 0, 0), scanned.roots);
}

/* The limit: no maps, and four slots read from every frame. */
static void follow_chain(void)
{
    const rw_exit_record *top = (const rw_exit_record *)scanned.stack->top;
    uintptr_t end = ((const rw_entry_record *)top->record.older)->sp;
    size_t frames = 0;
    rw_word sum = 0;
    for (uintptr_t fp = top->registers[machine.fp]; fp < end; fp = *(const rw_word *)fp, frames++)
        for (int i = 1; i <= CHAIN_SLOTS; i++)
            sum += ((const rw_word *)fp)[-i];
    __asm__ volatile("" : : "r"(sum));
    check_count("frames", frames - 1, TOWER_DEPTH);
}

static const struct {
    const char *name;
    void (*run)(void);
} systems[] = {
    {"rootwalk", scan_young},
    {"rootwalk-all", scan_all},
    {"boehm", GC_gcollect},
    {"fp-chain", follow_chain},
};

enum { SYSTEMS = sizeof systems / sizeof *systems };

static double least[SYSTEMS][2];

static void take_samples(void)
{
    for (size_t i = 0; i < SYSTEMS; i++) {
        for (int sample = 0; sample < SAMPLES; sample++) {
            double start = nanoseconds();
            systems[i].run();
            double taken = nanoseconds() - start;
            if (taken < least[i][at_full_depth])
                least[i][at_full_depth] = taken;
        }
    }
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
        marks[granule / 64] |= UINT64_C(1) << granule % 64;
    }
}

void bench_scan(const rw_allocator *allocator)
{
    make_objects();
    for (const tower_shape *shape = shapes; shape < shapes + sizeof shapes / sizeof *shapes;
         shape++) {
        tower_build(&scanned, shape, &objects, allocator, take_samples);
        for (size_t i = 0; i < SYSTEMS; i++)
            least[i][0] = least[i][1] = INFINITY;
        for (int round = 0; round < 2 * ROUNDS; round++) {
            at_full_depth = round % 2;
            tower_climb(&scanned, at_full_depth);
        }
        for (size_t i = 0; i < SYSTEMS; i++)
            report("scan", shape->name, systems[i].name, (least[i][1] - least[i][0]) / TOWER_DEPTH,
                   "ns/frame");
        tower_destroy(&scanned);
    }
    free(marks);
}
