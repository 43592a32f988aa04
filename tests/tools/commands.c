/* rwmap check, stats and convert, and the options that all commands take. */
#include "os/files.h"
#include "tests/tools/support/rwmap.h"

#include <rootwalk/llvm.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The case has statepoints 1 and 5, two with LLVM's own ID, and foreign records 7000 to 7002. */
static const struct {
    const char *options, *result;
} choices[] = {
    {"--not-statepoints=7000-7002", "bodies: 2, safepoints: 4"},
    {"--not-statepoints=7002,07000 --not-statepoints=7001", "bodies: 2, safepoints: 4"},
    {"--statepoints=0xABCDEF00", "bodies: 1, safepoints: 2"},
    {"--statepoints=0-18446744073709551615 --not-statepoints=2-7002", "bodies: 2, safepoints: 3"},
    {"--statepoints=5 --step-through=x --step-through='r?n'", "bodies: 2, safepoints: 1"},
    {"--statepoints=5 --step-through=ru", "bodies: 1, safepoints: 1"},
};

START_TEST(options_choose_records_and_functions)
{
    run_rwmap("check %s %s", choices[_i].options, compile("cases/foreign_records", ""));
    assert_says(text(".o: ok (%s)\n", choices[_i].result));
}
END_TEST

START_TEST(options_give_the_type_and_the_positions)
{
    const char *object = compile("cases/foreign_records", "");
    run_rwmap("dump --maps --statepoints=5 %s", object);
    assert_says("position 0\n");
    assert_says("], ref\n");
    run_rwmap("dump --maps --statepoints=5 --tagged --id-as-position %s", object);
    assert_says("position 5\n");
    assert_says("], tagged\n");
}
END_TEST

START_TEST(check_goes_on_after_a_file_that_it_refuses)
{
    const char *foreign = compile("cases/foreign_records", "");
    const char *plain = compile("cases/plain_roots", "");
    run_rwmap("check %s %s %s", foreign, compile("fixtures/tailcc", ""), plain);
    assert_complains(1, text("rwmap: %s: use+0x", foreign));
    assert_complains(1, "record 7000 is not laid out as a statepoint");
    assert_complains(1, "calls a tailcc");
    ck_assert_ptr_eq(strstr(outcome.out, text("%s: ok", plain)), outcome.out);
}
END_TEST

START_TEST(check_refuses_another_processor)
{
    const char *other = strcmp(test_arch, "x86_64") == 0 ? "aarch64" : "x86_64";
    const char *object = scratch("other.o");
    shell(text("tests/llvm/compile %s tests/llvm/cases/plain_roots.ll %s", other, object));
    run_rwmap("check %s", object);
    assert_complains(1, "another processor");
    run_rwmap("dump %s", object);
    assert_says(": [r#");
}
END_TEST

START_TEST(a_converted_binary_runs_without_its_section)
{
    const char *binary = link_shared(compile_unloaded("cases/plain_roots", ""));
    const char *maps = convert(binary, "");
    shell(text("llvm-objcopy-19 --remove-section .llvm_stackmaps %s", binary));
    run_rwmap("check --for=%s %s", binary, maps);
    assert_says(": ok");
    const void *run = symbol(load(binary), "run");
    assert_ok(rw_llvm_register_map_file(rt.runtime, run, maps, NULL, &error));
    const char *expected = shell("sed -n 's/^; expect://p' tests/llvm/cases/plain_roots.ll");
    ck_assert_int_eq(enter(run), strtol(expected, NULL, 10));
}
END_TEST

START_TEST(check_refuses_a_map_file_for_another_build)
{
    const char *maps = convert(link_shared(compile_renamed("cases/plain_roots", "")), "");
    const char *object = compile_renamed("cases/plain_roots", "-O0");
    run_rwmap("check --for=%s %s", link_shared(object), maps);
    assert_complains(1, "another build");
    run_rwmap("check --for=%s %s", object, maps);
    assert_complains(1, "--for needs a linked binary");
    run_rwmap("check --for=%s %s", link_shared(object), object);
    assert_complains(1, "not a map file");
}
END_TEST

START_TEST(convert_harms_no_file_when_it_fails)
{
    const char *object = compile_renamed("cases/foreign_records", "");
    const char *binary = link_shared(object), *alias = scratch("alias");
    const char *maps = convert(binary, "--statepoints=5");
    const char *sums = text("cksum %s %s", binary, maps), *before = shell(sums);
    run_rwmap("convert %s %s", binary, maps);
    assert_complains(1, "record 7000");
    run_rwmap("convert %s %s", object, maps);
    assert_complains(1, "an object file has no addresses");
    run_rwmap("convert %s %s", maps, binary);
    assert_complains(1, "convert takes a linked binary");
    ck_assert_int_eq(symlink(binary, alias), 0);
    run_rwmap("convert --statepoints=5 %s %s", binary, alias);
    assert_complains(1, "would overwrite it");
    ck_assert_str_eq(shell(sums), before);
}
END_TEST

static size_t bytes_in(json_t *stats, const char *part)
{
    int safepoints, bytes;
    double each;
    unpack(stats, "{si s{si sf}}", "safepoints", &safepoints, part, "bytes", &bytes,
           "per_safepoint", &each);
    ck_assert_double_eq_tol(each * safepoints / bytes, 1, 1e-5);
    return (size_t)bytes;
}

static rw_status add_stored_size(void *context, uint64_t address, const rw_map *map, rw_error *why)
{
    (void)address, (void)why;
    *(size_t *)context += rw_map_encode(map, NULL, 0);
    return RW_OK;
}

/* Of all the maps in a map file. */
static size_t stored_size(const char *path)
{
    rw_bytes mapped;
    size_t size = 0;
    rw_file_lock lock;
    ck_assert(rw_os_map_file(path, &mapped, &lock));
    assert_ok(rw_pack_read(NULL, &(rw_pack_bytes){mapped.at, .size = mapped.left}, add_stored_size,
                           &size, &error));
    rw_os_unmap_file(mapped);
    rw_os_unlock_file(lock);
    return size;
}

START_TEST(stats_agree_with_the_files_and_with_a_runtime)
{
    const char *object = compile_renamed("cases/deopt_operands", ""), *section = scratch("section");
    const char *binary = link_shared(object), *maps = convert(binary, "");
    shell(text("llvm-objcopy-19 --dump-section llvm_stackmaps=%s %s", section, object));
    run_rwmap("stats --json %s", binary);
    json_t *stats = output_json();
    int bodies, safepoints;
    unpack(stats, "{si si}", "bodies", &bodies, "safepoints", &safepoints);
    ck_assert(bodies == 2 && safepoints == 4);
    ck_assert_uint_eq(bytes_in(stats, "llvm"), file_size(section));
    ck_assert_uint_eq(bytes_in(stats, "stored"), stored_size(maps));

    rw_runtime *runtime;
    rw_llvm_code *code;
    assert_ok(rw_runtime_create(NULL, &runtime, &error));
    assert_ok(rw_llvm_register_object(runtime, symbol(load(binary), "run"), NULL, &code, &error));
    rw_code_memory used = rw_code_memory_of(runtime);
    rw_llvm_unregister(runtime, code);
    ck_assert_uint_eq(bytes_in(stats, "cold"), used.cold);
    ck_assert_uint_eq(bytes_in(stats, "hot") + bytes_in(stats, "tables"), used.total - used.cold);
    ck_assert_uint_eq(bytes_in(stats, "tables"), rw_code_memory_of(runtime).total);
    rw_runtime_destroy(runtime);

    run_rwmap("stats %s", maps);
    assert_says(text(" %zu bytes %10.1f a safepoint\n", used.cold, (double)used.cold / 4));
    ck_assert_ptr_null(strstr(outcome.out, "llvm"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rwmap commands");
    TCase *tests = add_llvm_case(suite, "commands");
    tcase_add_loop_test(tests, options_choose_records_and_functions, 0,
                        sizeof choices / sizeof *choices);
    tcase_add_test(tests, options_give_the_type_and_the_positions);
    tcase_add_test(tests, check_goes_on_after_a_file_that_it_refuses);
    tcase_add_test(tests, check_refuses_another_processor);
    tcase_add_test(tests, a_converted_binary_runs_without_its_section);
    tcase_add_test(tests, check_refuses_a_map_file_for_another_build);
    tcase_add_test(tests, convert_harms_no_file_when_it_fails);
    tcase_add_test(tests, stats_agree_with_the_files_and_with_a_runtime);
    return suite;
}
