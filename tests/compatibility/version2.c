/* Version 2 of the stored map adds RW_UNPATCHABLE, and only maps that have it are stored so. */
#include "tests/machine/code.h"
#include "tests/support/support.h"

#include <stdio.h>

enum { VERSION_AT = 4, CAPACITY = 256 };

static rw_status build(rw_key key, bool is_movable, rw_map **map)
{
    rw_builder *builder = rw_builder_create(NULL);
    rw_builder_safepoint(builder, 8, 5);
    rw_body body = {"guarded", 16, rw_frame_pointer_step(32, NULL, 0), .is_movable = is_movable,
                    .signs_return_address = key};
    rw_status status = rw_builder_finish(builder, &body, map, &error);
    rw_builder_destroy(builder);
    return status;
}

START_TEST(stored_map_holds_all_that_it_did)
{
    uint8_t bytes[CAPACITY];
    FILE *file = fopen(machine.call_pushes ? "tests/compatibility/x86_64/unpatchable.rwmp"
                                           : "tests/compatibility/aarch64/unpatchable.rwmp",
                       "rb");
    ck_assert_ptr_nonnull(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    ck_assert_int_eq(fclose(file), 0);
    rw_map *map;
    assert_ok(rw_map_load(NULL, bytes, size, &map, &error));
    const rw_body *body = rw_map_body(map);
    ck_assert_str_eq(body->name, "guarded");
    ck_assert_int_eq(body->signs_return_address, RW_UNPATCHABLE);
    ck_assert(body->size == 16 && body->step.frame_size == 32);
    ck_assert(rw_map_safepoint(map, 0).offset == 8 && rw_map_safepoint(map, 0).position == 5);
    rw_map_destroy(map);
}
END_TEST

START_TEST(map_is_stored_in_the_earliest_version_that_can_hold_it)
{
    uint8_t bytes[CAPACITY];
    rw_map *map;
    assert_ok(build(_i ? RW_UNPATCHABLE : RW_KEY_B, false, &map));
    ck_assert_uint_le(rw_map_encode(map, bytes, sizeof bytes), sizeof bytes);
    ck_assert_int_eq(bytes[VERSION_AT], _i ? 2 : 1);
    rw_map_destroy(map);
}
END_TEST

START_TEST(unpatchable_body_cannot_be_movable)
{
    rw_map *map;
    assert_fails(build(RW_UNPATCHABLE, true, &map), RW_ERR_MAP, "guarded", "movable");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("version 2");
    TCase *tests = add_case(suite, "files");
    tcase_add_test(tests, stored_map_holds_all_that_it_did);
    tcase_add_loop_test(tests, map_is_stored_in_the_earliest_version_that_can_hold_it, 0, 2);
    tcase_add_test(tests, unpatchable_body_cannot_be_movable);
    return suite;
}
