/* Map files, and running out of memory on each way in that reads a file. */
#include "base/checksum.h"
#include "base/hash.h"
#include "stackmaps/llvm/map_file.h"
#include "tests/stackmaps/llvm/support/tools.h"

#include <stdio.h>

static const char *const build_ids[] = {"-Wl,--build-id", "-Wl,--build-id=none"};

static const char *binary, *maps;

static const char *build(const char *llc_flags, const char *link_flags)
{
    const char *object = compile_unloaded("cases/unmanaged_frame_between", llc_flags);
    return link_shared(text("%s %s", object, link_flags));
}

static void build_with_maps(const char *link_flags)
{
    binary = build("", link_flags);
    maps = scratch("maps");
    assert_ok(rw_llvm_write_map_file(NULL, binary, maps, &rt_options, &error));
}

static rw_status register_maps(const void *run)
{
    return rw_llvm_register_map_file(rt.runtime, run, maps, NULL, &error);
}

START_TEST(map_file_outlasts_the_section_and_the_symbols)
{
    build_with_maps(build_ids[_i]);
    shell(text("llvm-objcopy-19 --strip-sections %s", binary));
    const void *run = symbol(load(binary), "run");
    rw_llvm_code *code;
    assert_ok(rw_llvm_register_map_file(rt.runtime, run, maps, &code, &error));
    ck_assert_int_eq(enter(run), 100015);
    ck_assert_str_eq(rw_code_name(rw_code_find(rt.runtime, (const uint8_t *)run - 32)), "managed");
    rw_llvm_unregister(rt.runtime, code);
    ck_assert_uint_eq(rw_code_memory_of(rt.runtime).cold, 0);
}
END_TEST

START_TEST(map_file_for_another_build_is_refused)
{
    build_with_maps(build_ids[_i]);
    const char *other = build("-O0", build_ids[_i]);
    assert_fails(register_maps(symbol(load(other), "run")), RW_ERR_VERSION, maps, "another build",
                 other);
    assert_fails(register_maps((const void *)build), RW_ERR_VERSION, "another build");
}
END_TEST

static uint8_t bytes[1 << 14];

static size_t read_maps(void)
{
    FILE *file = fopen(maps, "r");
    ck_assert_ptr_nonnull(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    ck_assert(fclose(file) == 0 && size < sizeof bytes);
    return size;
}

static void write_maps(size_t size)
{
    FILE *file = fopen(maps, "w");
    ck_assert(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

/* As a writer would have left it, with a checksum that matches. */
static void write_sealed_maps(size_t size)
{
    const size_t covered = size - sizeof(uint64_t);
    uint64_t checksum = bytes[offsetof(rw_map_file_header, version)] == RW_MAP_FILE_LIST
                            ? rw_hash(RW_HASH_SEED, bytes, covered)
                            : rw_checksum(bytes, covered);
    memcpy(bytes + covered, &checksum, sizeof checksum);
    write_maps(size);
}

static rw_status list_map(void *context, uint64_t address, const rw_map *map, rw_error *why)
{
    (void)why;
    enum { HEAD = sizeof address + sizeof(uint32_t) };
    size_t *end = context;
    uint32_t size = (uint32_t)rw_map_encode(map, bytes + *end + HEAD, sizeof bytes - *end - HEAD);
    memcpy(bytes + *end, &address, sizeof address);
    memcpy(bytes + *end + sizeof address, &size, sizeof size);
    *end += HEAD + size;
    return RW_OK;
}

/* Leaves a map file of this version in `maps` and in `bytes`, and returns its size. */
static size_t build_with_version(int version)
{
    static _Alignas(8) uint8_t packed[sizeof bytes];
    build_with_maps("");
    size_t size = read_maps();
    if (version == RW_MAP_FILE_PACK)
        return size;
    const rw_pack_bytes pack = {memcpy(packed, bytes, size), .size = size};
    size = sizeof(rw_map_file_header);
    assert_ok(rw_pack_read(NULL, &pack, list_map, &size, &error));
    bytes[offsetof(rw_map_file_header, version)] = RW_MAP_FILE_LIST;
    write_sealed_maps(size += sizeof(uint64_t));
    return size;
}

/* Release 0.1.0 let a host do as it liked with the file afterwards. */
START_TEST(map_file_of_version_1_is_not_needed_after_its_registration)
{
    build_with_version(RW_MAP_FILE_LIST);
    const void *run = symbol(load(binary), "run");
    assert_ok(register_maps(run));
    write_maps(0);
    ck_assert_int_eq(enter(run), 100015);
}
END_TEST

START_TEST(bodies_with_no_handle_free_all_their_memory_one_by_one)
{
    const uint8_t *run = symbol(load(build("", "")), "run");
    assert_ok(rw_llvm_register_object(rt.runtime, run, &rt_options, NULL, &error));
    unsigned bodies = 0;
    for (const uint8_t *at = run - 1024; at <= run; at++) {
        rw_code *code = rw_code_find(rt.runtime, at);
        bodies += code != NULL;
        rw_code_unregister(rt.runtime, code);
    }
    ck_assert_uint_ge(bodies, 3);
    ck_assert_uint_eq(rw_code_memory_of(rt.runtime).cold, 0);
}
END_TEST

START_TEST(damaged_map_file_is_refused)
{
    size_t size = build_with_version(_i);
    const void *run = symbol(load(binary), "run");
    for (size_t at = 0; at < size; at++) {
        write_maps(at);
        assert_fails(register_maps(run), RW_ERR_CORRUPT, maps);
        bytes[at] ^= 0x10;
        write_maps(size);
        assert_fails(register_maps(run), at == 4 || at == 5 ? RW_ERR_VERSION : RW_ERR_CORRUPT,
                     maps);
        bytes[at] ^= 0x10;
    }
    write_sealed_maps(size - 1);
    assert_fails(register_maps(run), RW_ERR_CORRUPT, "truncated");
    ck_assert_uint_eq(rw_code_memory_of(rt.runtime).cold, 0);
}
END_TEST

START_TEST(map_file_that_does_not_ascend_is_refused)
{
    size_t size = build_with_version(RW_MAP_FILE_LIST);
    bytes[sizeof(rw_map_file_header) + 3] = 1;
    write_sealed_maps(size);
    assert_fails(register_maps(symbol(load(binary), "run")), RW_ERR_CORRUPT, maps, "damaged");
    ck_assert_uint_eq(rw_code_memory_of(rt.runtime).cold, 0);
}
END_TEST

static const struct {
    size_t offset;
    const char *cause;
} header_changes[] = {
    {offsetof(rw_map_file_header, version), "reads versions 1 and 2"},
    {offsetof(rw_map_file_header, machine), "another processor"},
    {offsetof(rw_map_file_header, fingerprint.address) + 4, "another build"},
    {offsetof(rw_map_file_header, fingerprint.size) + 7, "another build"},
};

START_TEST(map_file_with_a_foreign_header_is_refused)
{
    size_t size = build_with_version(_i % 2 ? RW_MAP_FILE_PACK : RW_MAP_FILE_LIST);
    bytes[header_changes[_i / 2].offset] ^= 0x40;
    write_sealed_maps(size);
    assert_fails(register_maps(symbol(load(binary), "run")), RW_ERR_VERSION,
                 header_changes[_i / 2].cause);
}
END_TEST

START_TEST(unusable_paths_are_named)
{
    build_with_maps("");
    assert_fails(rw_llvm_write_map_file(NULL, binary, scratch("no/maps"), NULL, &error),
                 RW_ERR_SYSTEM, "no/maps", "No such file");
    assert_fails(rw_llvm_write_map_file(NULL, compile("cases/plain_roots", ""), maps, NULL, &error),
                 RW_ERR_USAGE, "an object file", "linked");
    ck_assert_int_eq(remove(maps), 0);
    assert_fails(register_maps((const void *)build), RW_ERR_SYSTEM, maps, "No such file");
}
END_TEST

static bool accept_none(void *context, uint64_t id)
{
    (void)context;
    (void)id;
    return false;
}

START_TEST(filter_that_accepts_no_record_is_named_as_the_cause)
{
    const void *run = symbol(load(build("", "")), "run");
    const rw_llvm_options options = {.is_statepoint = accept_none};
    assert_fails(rw_llvm_register_object(rt.runtime, run, &options, NULL, &error), RW_ERR_NO_MAP,
                 "is_statepoint accepts none");
    assert_fails(rw_llvm_register_program(rt.runtime, &options, NULL, &error), RW_ERR_NO_MAP,
                 "is_statepoint accepts none");
}
END_TEST

enum { OBJECT, PROGRAM, MAP_FILE, WRITING, WAYS };

static rw_status try_way(int way, rw_runtime *runtime, const void *run, rw_llvm_code **code)
{
    if (way == OBJECT)
        return rw_llvm_register_object(runtime, run, &rt_options, code, &error);
    if (way == PROGRAM)
        return rw_llvm_register_program(runtime, &rt_options, code, &error);
    if (way == MAP_FILE)
        return rw_llvm_register_map_file(runtime, run, maps, code, &error);
    return rw_llvm_write_map_file(rw_runtime_allocator(runtime), binary, maps, &rt_options, &error);
}

START_TEST(any_allocation_may_fail_and_leaves_nothing)
{
    build_with_maps("");
    const void *run = symbol(load(binary), "run");
    for (size_t call = 1;; call++) {
        test_allocator allocator;
        test_allocator_init(&allocator);
        rw_runtime *runtime;
        assert_ok(rw_runtime_create(&(rw_runtime_options){.allocator = &allocator.hooks}, &runtime,
                                    &error));
        allocator.failing_call = allocator.calls + call;
        rw_llvm_code *code = NULL;
        rw_status status = try_way(_i, runtime, run, &code);
        bool has_failed = allocator.calls >= allocator.failing_call;
        if (status != RW_OK)
            assert_fails(status, RW_ERR_MEMORY, "out of memory");
        ck_assert_int_eq(rw_code_find(runtime, run) != NULL, status == RW_OK && _i != WRITING);
        rw_llvm_unregister(runtime, code);
        ck_assert_uint_eq(rw_code_memory_of(runtime).cold, 0);
        rw_runtime_destroy(runtime);
        ck_assert_uint_eq(allocator.live_bytes, 0);
        if (!has_failed) {
            /* A map file is not decoded, so it takes only a few allocations. */
            ck_assert(status == RW_OK && call > (_i == MAP_FILE ? 5 : 20));
            break;
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("LLVM files");
    TCase *tests = add_llvm_case(suite, "files");
    tcase_add_loop_test(tests, map_file_outlasts_the_section_and_the_symbols, 0, 2);
    tcase_add_loop_test(tests, map_file_for_another_build_is_refused, 0, 2);
    tcase_add_test(tests, map_file_of_version_1_is_not_needed_after_its_registration);
    tcase_add_test(tests, bodies_with_no_handle_free_all_their_memory_one_by_one);
    tcase_add_loop_test(tests, damaged_map_file_is_refused, RW_MAP_FILE_LIST, RW_MAP_FILE_PACK + 1);
    tcase_add_test(tests, map_file_that_does_not_ascend_is_refused);
    tcase_add_loop_test(tests, map_file_with_a_foreign_header_is_refused, 0,
                        2 * sizeof header_changes / sizeof *header_changes);
    tcase_add_test(tests, unusable_paths_are_named);
    tcase_add_test(tests, filter_that_accepts_no_record_is_named_as_the_cause);
    tcase_add_loop_test(tests, any_allocation_may_fail_and_leaves_nothing, 0, WAYS);
    return suite;
}
