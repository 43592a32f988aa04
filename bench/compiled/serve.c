#include "bench/compiled/serve.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { YOUNG_OBJECTS = TOWER_OBJECTS - TOWER_OLD_OBJECTS, REQUESTS_TO_A_FULL = 50 };

uint64_t script[(TOWER_DEPTH + 1) * FLOOR_SIZE];

static void deal(climb *dealt, uint32_t young_percent)
{
    uint64_t *floor = script;
    for (uint32_t frames_left = dealt->depth; frames_left > 0;) {
        floor[0] = pick(program_function_count);
        const program_function *called = &program_functions[floor[0]];
        if (called->frames > frames_left)
            continue;
        for (uint32_t i = 1; i <= called->references; i++) {
            floor[i] = pick(100) < young_percent ? TOWER_OLD_OBJECTS + pick(YOUNG_OBJECTS)
                                                 : pick(TOWER_OLD_OBJECTS);
            dealt->checksum += floor[i];
        }
        dealt->interior_pointers += called->has_interior_pointer;
        dealt->floors++;
        frames_left -= called->frames;
        floor += FLOOR_SIZE;
    }
    floor[0] = program_function_count;
    dealt->checksum += dealt->depth;
}

bool serve_request(climb *begun, rw_heap *heap)
{
    static uint64_t requests;
    uint32_t seed, young_percent, evicts;
    *begun = (climb){0};
    int count =
        scanf("%u %u %u %u %u", &seed, &begun->depth, &young_percent, &begun->samples, &evicts);
    if (count == EOF)
        return false;
    if (count != 5 || begun->depth > TOWER_DEPTH || begun->samples == 0 || evicts)
        errx(EXIT_FAILURE,
             "a request is SEED DEPTH YOUNG_PERCENT SAMPLES 0, with a depth of at "
             "most %d and at least one sample",
             TOWER_DEPTH);
    if (requests++ % REQUESTS_TO_A_FULL == 0)
        collect_fully(heap);
    begun->young = young_percent ? YOUNG_OBJECTS : 0;
    srand48(seed);
    deal(begun, young_percent);
    return true;
}

void serve_sample(climb *sampled, rw_heap *heap)
{
    rw_scan_stats before = rw_heap_stats_of(heap).scan;
    /* After one collection, nothing on a stack is young. */
    series_add(&sampled->times, time_minor(heap, sampled->times.count ? 0 : sampled->young));
    rw_scan_stats after = rw_heap_stats_of(heap).scan;
    sampled->met = (rw_scan_stats){
        .frames_interpreted = after.frames_interpreted - before.frames_interpreted,
        .frames_compiled = after.frames_compiled - before.frames_compiled,
        .roots_register = after.roots_register - before.roots_register,
        .roots_derived = after.roots_derived - before.roots_derived,
    };
}

static void write_word(uint64_t word)
{
    (void)fwrite(&word, sizeof word, 1, stdout);
}

void serve_reply(climb *finished, uint64_t checksum)
{
    if (checksum != finished->checksum)
        errx(EXIT_FAILURE, "the frames read checksum %" PRIu64 ", not %" PRIu64, checksum,
             finished->checksum);
    write_word(checksum);
    for (size_t i = 0; i < finished->times.count; i++)
        write_word((uint64_t)finished->times.samples[i]);
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot reply");
    series_clear(&finished->times);
}
