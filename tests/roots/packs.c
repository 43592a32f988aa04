/* A pack's bodies can be used as lone ones can: for tables of roots, contexts and profiles. */
#include "tests/support/packs.h"
#include "tests/support/tracer.h"

#include <rootwalk/profile.h>
#include <stdlib.h>
#include <string.h>

enum { BIAS = 0x10000000, SIZE = 32, STRIDE = 64 };

/* The larger pack keeps its bodies' state outside the allocator's memory. */
static const uint32_t body_counts[] = {4, 1000};

static rw_pack *register_pack(uint32_t bodies)
{
    rw_pack *pack;
    rw_pack_bytes bytes = striped_pack(bodies, SIZE, STRIDE);
    assert_ok(rw_pack_register(fixture.runtime, BIAS, &bytes, &pack, &error));
    return pack;
}

static uintptr_t start_of(uintptr_t number)
{
    return BIAS + number * STRIDE;
}

static rw_code *body(uintptr_t number)
{
    return rw_code_find(fixture.runtime, (const void *)start_of(number));
}

START_TEST(table_of_references_is_a_root_until_its_body_or_its_pack_goes)
{
    rw_pack *pack = register_pack(body_counts[_i]);
    rw_word tables[3] = {0};
    for (uint32_t i = 0; i < 3; i++) {
        tables[i] = old_address(1 + i);
        assert_ok(rw_code_set_roots(fixture.runtime, body(1 + i), &tables[i], 1, RW_REF, &error));
    }
    assert_fails(rw_code_set_roots(fixture.runtime, body(1), tables, 1, RW_REF, &error),
                 RW_ERR_USAGE, "body1: ", "already");
    rw_code_unregister(fixture.runtime, body(2));
    const rw_word expected[] = {new_address(1), old_address(2), new_address(3)};
    trace_or_fail();
    ck_assert_int_eq(memcmp(tables, expected, sizeof tables), 0);
    rw_pack_unregister(fixture.runtime, pack);
    trace_or_fail();
    ck_assert_int_eq(memcmp(tables, expected, sizeof tables), 0);
}
END_TEST

START_TEST(body_keeps_its_identity_and_context_as_neighbours_come_and_go)
{
    rw_pack *pack = register_pack(body_counts[_i]);
    rw_code *first = body(1);
    rw_code_set_context(first, &fixture);
    rw_code *between = register_striped(fixture.runtime, "between", start_of(1) + SIZE, SIZE);
    rw_code_unregister(fixture.runtime, body(2));
    rw_code *successor = register_striped(fixture.runtime, "successor", start_of(2), SIZE);
    ck_assert_ptr_eq(body(1), first);
    ck_assert_ptr_eq(rw_code_context(first), &fixture);
    ck_assert_ptr_null(rw_code_context(body(3)));
    rw_pack_unregister(fixture.runtime, pack);
    ck_assert_ptr_null(body(1));
    ck_assert_ptr_eq(rw_code_find(fixture.runtime, rw_code_start(between)), between);
    ck_assert_ptr_eq(body(2), successor);
}
END_TEST

static const char *sampled_name(uint64_t generation, uintptr_t number)
{
    rw_sample_frame named;
    if (!rw_sample_name(fixture.runtime, generation, start_of(number) + STRIPE - 1, &named, 1))
        return "nothing";
    ck_assert_uint_eq(named.position, STRIPE);
    return named.name;
}

/* Body 1 gives way to a lone one, which goes too. Then the whole pack gives way to another. */
START_TEST(sample_is_named_after_its_body_or_its_pack_has_gone)
{
    rw_runtime *runtime = fixture.runtime;
    rw_pack *pack = register_pack(body_counts[_i]);
    const uint64_t whole = rw_sample_keep(runtime);
    const char *label = sampled_name(whole, 1);
    rw_code_unregister(runtime, body(1));
    rw_code *successor = register_striped(runtime, "successor", start_of(1), SIZE);
    const uint64_t replaced = rw_sample_keep(runtime);
    ck_assert_str_eq(sampled_name(whole, 1), "body1");
    rw_code_unregister(runtime, successor);
    const uint64_t thinned = rw_sample_keep(runtime);
    rw_pack_unregister(runtime, pack);
    register_striped(runtime, "last", start_of(2), SIZE);
    const uint64_t gone = rw_sample_keep(runtime);

    ck_assert_str_eq(label, "body1");
    ck_assert_str_eq(sampled_name(whole, 1), "body1");
    ck_assert_str_eq(sampled_name(replaced, 1), "successor");
    ck_assert_str_eq(sampled_name(thinned, 1), "nothing");
    ck_assert_str_eq(sampled_name(gone, 2), "last");
    rw_sample_release(runtime, thinned);
    ck_assert_str_eq(sampled_name(thinned, 2), "body2");
    const size_t kept = rw_code_memory_of(runtime).total;
    rw_sample_release(runtime, gone);
    ck_assert_uint_lt(rw_code_memory_of(runtime).total, kept);
    ck_assert_str_eq(sampled_name(thinned, 3), "nothing");
}
END_TEST

START_TEST(sample_is_named_after_its_pack_has_gone_with_its_last_body)
{
    rw_pack_bytes bytes = striped_pack(2, SIZE, STRIDE);
    assert_ok(rw_pack_register(fixture.runtime, BIAS, &bytes, NULL, &error));
    const uint64_t whole = rw_sample_keep(fixture.runtime);
    rw_code_unregister(fixture.runtime, body(0));
    const uint64_t thinned = rw_sample_keep(fixture.runtime);
    rw_code_unregister(fixture.runtime, body(1));
    ck_assert_str_eq(sampled_name(whole, 0), "body0");
    ck_assert_str_eq(sampled_name(thinned, 0), "nothing");
    ck_assert_str_eq(sampled_name(thinned, 1), "body1");
}
END_TEST

START_TEST(perfs_map_has_every_body)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    rw_perf_map_set(fixture.runtime, file);
    register_pack(2);
    ck_assert_str_eq(text, "10000000 20 body0\n10000040 20 body1\n");
    rw_perf_map_set(fixture.runtime, NULL);
    ck_assert_int_eq(fclose(file), 0);
    free(text);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("packs");
    TCase *tests = add_fixture_case(suite, "bodies");
    tcase_add_loop_test(tests, table_of_references_is_a_root_until_its_body_or_its_pack_goes, 0, 2);
    tcase_add_loop_test(tests, body_keeps_its_identity_and_context_as_neighbours_come_and_go, 0, 2);
    tcase_add_loop_test(tests, sample_is_named_after_its_body_or_its_pack_has_gone, 0, 2);
    tcase_add_test(tests, sample_is_named_after_its_pack_has_gone_with_its_last_body);
    tcase_add_test(tests, perfs_map_has_every_body);
    return suite;
}
