/* A whole minor collection, with nothing taken off, beside OCaml's on the same stack. */
#include "bench/host.h"
#include "bench/ocaml.h"

#include <stdlib.h>

enum { ROUNDS = 200, SAMPLES = 4, ROUNDS_TO_A_FULL = 50 };

static tower climbed;
static host collected;
static series *times;
static uint32_t young, samples;

static void take_samples(void)
{
    for (uint32_t i = 0; i < samples; i++) {
        host_make_garbage(&collected);
        series_add(times, time_minor(collected.heap, young));
    }
    tower_check(&climbed);
}

static void report_least(const char *case_name, const char *system, series *taken)
{
    report_figure("minor", case_name, system, figure_per(figure_of(taken, LEAST), 1000), "us");
    series_clear(taken);
}

static void measure(const tower_shape *shape, const rw_allocator *allocator)
{
    series ours = {0}, theirs = {0};
    times = &ours;
    young = shape->young_percent ? TOWER_OBJECTS - TOWER_OLD_OBJECTS : 0;
    /* After one collection, nothing on a stack is young. */
    samples = young ? 1 : SAMPLES;
    peer ocaml;
    bool has_peer = is_wanted(shape->name, "ocaml") && ocaml_start(&ocaml, shape);
    tower_build(&climbed, shape, NULL, allocator, take_samples);
    host_open(&collected, climbed.runtime, false);
    for (uint32_t round = 0; round < round_count(ROUNDS); round++) {
        if (round % ROUNDS_TO_A_FULL == 0)
            collect_fully(collected.heap);
        tower_objects objects = host_renew(&collected, young);
        srand48(round);
        tower_deal(&climbed, &objects);
        tower_climb(&climbed, true);
        if (has_peer)
            ocaml_sample(&ocaml, (ocaml_climb){&climbed, round, samples, .full_depth = true},
                         &theirs);
    }
    host_close(&collected);
    tower_destroy(&climbed);
    report_least(shape->name, "rootwalk", &ours);
    if (has_peer) {
        peer_stop(&ocaml);
        report_least(shape->name, "ocaml", &theirs);
    }
}

void bench_minor(const rw_allocator *allocator)
{
    const tower_shape shapes[] = {tower_recursive, tower_scattered, tower_varied, tower_young};
    stay_on_this_core();
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (is_wanted(shapes[i].name, NULL))
            measure(&shapes[i], allocator);
}
