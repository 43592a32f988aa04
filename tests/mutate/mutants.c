/* A few of `make mutate`'s mutants, and the same for maps that were imported from LLVM. */
#include "tests/mutate/support/trial.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

#define MUTANTS BUILD_DIR "/mutants/"

static const struct {
    const char *command;
    unsigned kinds; /* that it must exercise */
} hosts[] = {
    {MUTANTS "rwvm --verify --gc-stress=full vm/programs/mixed-stack.rw",
     1 << SLOT | 1 << REGISTER | 1 << DERIVED},
    {MUTANTS "interior_cursor.O2", 1 << SLOT | 1 << DERIVED},
    {MUTANTS "registers_saved_by_callees.registers", 1 << REGISTER | 1 << SAVE},
};

START_TEST(dropped_entry_is_caught_and_a_root_is_named)
{
    census all = {0};
    take_census(&all, hosts[_i].command);
    unsigned tries[ENTRY_KINDS] = {0}, most = *EMULATOR ? 1 : 5;
    for (const mutant *next = all.mutants; next < all.mutants + all.count; next++) {
        if (!next->is_exercised || tries[next->kind]++ >= most)
            continue;
        verdict result = try_mutant(next, "");
        ck_assert_msg(result.is_caught && (next->kind > REGISTER || result.rank),
                      "MUTANT=%s %s drops %s: %s", next->id, next->command, next->place,
                      result.report);
    }
    for (entry_kind kind = SLOT; kind < ENTRY_KINDS; kind++)
        ck_assert_msg(tries[kind] || !(hosts[_i].kinds >> kind & 1), "no %s", kind_names[kind]);
    free(all.mutants);
}

/* The array of `add_up` goes stale at collection 10, and is a root again at collection 15. */
START_TEST(stack_can_be_dumped_at_the_collection_that_the_verifier_refuses)
{
    census all = {0};
    take_census(&all, hosts[0].command);
    const mutant *array = all.mutants;
    while (array->kind != REGISTER || strncmp(array->place, "add_up", strlen("add_up")) != 0)
        ck_assert(++array < all.mutants + all.count);
    verdict result = try_mutant(array, "--dump-stack=15");
    ck_assert_msg(strstr(result.report, "+- interpreter main") &&
                      strstr(result.report, "which is no object"),
                  "%.3000s", result.report);
    free(all.mutants);
}

START_TEST(refusal_at_an_allocation_is_not_called_a_lack_of_memory)
{
    census all = {0};
    take_census(&all, MUTANTS
                "rwvm --verify --gc-stress=full --tier=baseline tests/mutate/allocations.rw");
    verdict result = {0};
    for (const mutant *next = all.mutants; !strstr(result.report, ": error: "); next++) {
        ck_assert(next < all.mutants + all.count);
        if (next->is_exercised)
            result = try_mutant(next, "");
    }
    ck_assert_msg(strstr(result.report, ": error: a collection failed: "), "%s", result.report);
    free(all.mutants);
}

START_TEST(mutant_that_drops_nothing_is_not_caught)
{
    census all = {0};
    take_census(&all, hosts[1].command);
    memcpy(all.mutants->id, "0:0:0", sizeof "0:0:0");
    verdict result = try_mutant(all.mutants, "");
    ck_assert(!result.is_caught && !result.rank);
    free(all.mutants);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("mutants");
    TCase *tests = add_case(suite, "mutants");
    tcase_add_loop_test(tests, dropped_entry_is_caught_and_a_root_is_named, 0,
                        sizeof hosts / sizeof *hosts);
    tcase_add_test(tests, stack_can_be_dumped_at_the_collection_that_the_verifier_refuses);
    tcase_add_test(tests, refusal_at_an_allocation_is_not_called_a_lack_of_memory);
    tcase_add_test(tests, mutant_that_drops_nothing_is_not_caught);
    return suite;
}
