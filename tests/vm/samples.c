/* Every sample gives its output in every mix of tiers, with and without stress. */
#include "tests/vm/support/run.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

static glob_t outputs;

static void run_sample(int index, const char *stress)
{
    const char *path = outputs.gl_pathv[index / MIX_COUNT];
    int stem = (int)(strlen(path) - strlen(".out"));
    run_vm("--stats %s %s %.*s.rw", mixes[index % MIX_COUNT], stress, stem, path);
    char *expected = read_file(path);
    assert_output(expected);
    free(expected);
}

static void assert_stressed(int mix)
{
    ck_assert_uint_gt(statistic("objects_moved"), 0);
    ck_assert_uint_gt(statistic("collections_full"), 0);
    ck_assert_uint_eq(statistic("collections"),
                      statistic("collections_minor") + statistic("collections_full"));
    if (mix == INTERP) {
        ck_assert_uint_gt(statistic("frames_interp"), 0);
        ck_assert_uint_eq(statistic("frames_compiled"), 0);
    } else if (mix == BASELINE || mix == OPT) {
        if (statistic("deopts") == 0)
            ck_assert_uint_eq(statistic("frames_interp"), 0);
        ck_assert_uint_gt(statistic("frames_compiled"), 0);
        ck_assert_uint_gt(statistic("frames_resolve"), 0);
        ck_assert_uint_gt(statistic("frames_transition"), 0);
    }
    if (mix == BASELINE)
        ck_assert_uint_eq(statistic("roots_derived"), 0);
    ck_assert_uint_gt(statistic(mix == OPT ? "roots_register" : "roots_slot"), 0);
}

START_TEST(sample_gives_its_output)
{
    run_sample(_i, "");
}

START_TEST(sample_survives_minor_and_full_collections)
{
    run_sample(_i, "--gc-stress");
    assert_stressed(_i % MIX_COUNT);
    ck_assert_uint_gt(statistic("collections_minor"), 0);
}

START_TEST(sample_survives_every_object_moving)
{
    run_sample(_i, "--gc-stress=full");
    assert_stressed(_i % MIX_COUNT);
    ck_assert_uint_eq(statistic("collections_minor"), 0);
}

START_TEST(sample_survives_deoptimisation_anywhere)
{
    static const char *const tiers[] = {"opt", "baseline", "opt", "mixed"};
    uint64_t deopts = 0;
    int seeds = sized(8, 2);
    for (int seed = 0; seed < seeds; seed++) {
        char options[80];
        (void)snprintf(options, sizeof options, "--deopt-stress --gc-stress --tier=%s --seed=%d",
                       tiers[seed % 4], 8 * _i + seed);
        run_sample(_i * MIX_COUNT, options);
        deopts += statistic("deopts");
    }
    ck_assert_uint_ge(2 * deopts, (uint64_t)seeds);
}

START_TEST(one_program_meets_every_kind_of_frame_and_root)
{
    static const char *const keys[] = {
        "frames_interp", "frames_compiled", "frames_resolve", "frames_transition",
        "roots_slot",    "roots_register",  "roots_derived",
    };
    run_vm("--stats --gc-stress vm/programs/mixed-stack.rw");
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        ck_assert_msg(statistic(keys[i]) > 0, "%s is 0", keys[i]);
}

static const struct {
    const char *sample, *key;
} subjects[] = {
    {"locks", "threads_stopped"},      {"fibers", "fibers_scanned"}, {"callback", "roots_pinned"},
    {"speculation", "frames_inlined"}, {"speculation", "deopts"},    {"speculation", "osr_entries"},
};

START_TEST(statistic_counts_its_subject_and_nothing_else)
{
    run_vm("--stats --gc-stress vm/programs/%s.rw", subjects[_i].sample);
    ck_assert_uint_gt(statistic(subjects[_i].key), 0);
    run_vm("--stats --gc-stress vm/programs/mixed-stack.rw");
    ck_assert_uint_eq(statistic(subjects[_i].key), 0);
}

/* Stress leaves no room for inline allocation, so only a larger run collects what that made. */
START_TEST(benchmarks_fill_the_nursery)
{
    run_vm("--stats %s vm/programs/gcbench.rw 14 100000", mixes[_i]);
    assert_output("stretch tree: 32767 nodes\n"
                  "18724 trees of depth 2: 131068 nodes\n"
                  "4228 trees of depth 4: 131068 nodes\n"
                  "1032 trees of depth 6: 131064 nodes\n"
                  "256 trees of depth 8: 130816 nodes\n"
                  "64 trees of depth 10: 131008 nodes\n"
                  "16 trees of depth 12: 131056 nodes\n"
                  "long lived tree: 8191 nodes\n"
                  "array[25000] = 4e-05\n");
    ck_assert_uint_gt(statistic("collections_minor"), 0);
    ck_assert_uint_gt(statistic("objects_moved"), 0);
}

Suite *test_suite(void)
{
    if (glob("vm/programs/*.out", GLOB_NOCHECK, NULL, &outputs) != 0)
        abort();
    int runs = (int)outputs.gl_pathc * MIX_COUNT;
    Suite *suite = suite_create("vm samples");
    TCase *tests = add_case(suite, "samples");
    add_sweep(tests, sample_gives_its_output, runs, 0, MIX_COUNT + 1);
    add_sweep(tests, sample_survives_minor_and_full_collections, runs, BASELINE, MIX_COUNT);
    add_sweep(tests, sample_survives_every_object_moving, runs, OPT, MIX_COUNT);
    tcase_add_loop_test(tests, sample_survives_deoptimisation_anywhere, 0, runs / MIX_COUNT);
    tcase_add_test(tests, one_program_meets_every_kind_of_frame_and_root);
    tcase_add_loop_test(tests, statistic_counts_its_subject_and_nothing_else, 0,
                        sizeof subjects / sizeof *subjects);
    add_mixes(tests, benchmarks_fill_the_nursery, MIX_COUNT);
    return suite;
}
