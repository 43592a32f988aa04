/* A pack that is truncated, altered or foreign is refused, or else is safe to use. */
#include "roots/stack/state.h"
#include "stackmaps/pack/format.h"
#include "tests/support/function.h"
#include "tests/support/pack_probe.h"
#include "tests/support/packs.h"

#include <stdlib.h>

enum { CAPACITY = 4096, RICH = 0, PLAIN = 1, BARE = 2 };

static _Alignas(8) uint8_t bytes[CAPACITY];
static size_t size;
static rw_pack_parts parts;
static rw_code_parts rich;

/* Its first safepoint has a value and an inlined call, and its second has a smaller frame. */
static rw_map *rich_map(void)
{
    const rw_location slot = rw_in_slot(machine.sp, 128), kept = rw_in_register(machine.context);
    const rw_step small = plain_step(32);
    rw_builder *builder = rw_builder_create(NULL);
    add_bitmap(builder, 8, 5);
    rw_builder_root(builder, kept, RW_TAGGED);
    rw_builder_derived(builder, rw_in_slot(machine.sp, 8), kept);
    rw_builder_value(builder, &(rw_value){RW_VALUE_STORED, RW_INT, 8, .location = slot});
    rw_builder_inlined(builder, &(rw_inlined){"inlined", 1, 2});
    add_bitmap(builder, 308, 1);
    rw_builder_step(builder, &small);
    const rw_code_range ranges[] = {{0, 32}, {300, 16}};
    return finish_plain(builder, (rw_body){"rich", 316, .range_count = 2, .ranges = ranges},
                        BITMAP_FRAME);
}

static rw_map *plain_map(void)
{
    rw_builder *builder = rw_builder_create(NULL);
    add_bitmap(builder, 8, 3);
    add_bitmap(builder, 16, 0);
    return finish_plain(builder, (rw_body){.name = "plain", .size = 16}, 32);
}

static rw_map *bare_map(void)
{
    const rw_step opened = rw_frame_pointer_step(32, NULL, 0);
    rw_builder *builder = rw_builder_create(NULL);
    rw_builder_rule(builder, 0, &opened);
    return finish_plain(builder, (rw_body){"bare", 8, .holds_no_references = true}, 16);
}

/* The rich body crosses from the first page into the second, where the others lie in its gap. */
static void make_pack(void)
{
    rw_map *const maps[] = {[RICH] = rich_map(), [PLAIN] = plain_map(), [BARE] = bare_map()};
    rw_packer *packer = rw_packer_create(NULL);
    for (uint64_t i = 0; i < 3; i++) {
        assert_ok(rw_packer_add(packer, RW_PAGE_SIZE - 16 + 64 * i, maps[i], &error));
        rw_map_destroy(maps[i]);
    }
    rw_pack_bytes made = finish_pack(packer);
    ck_assert_uint_lt(size = made.size, CAPACITY);
    memcpy(bytes, made.start, size);
    made.release(&made);
    parts = rw_pack_parts_at((const rw_pack_header *)bytes, (uintptr_t)bytes);
    rich = rw_code_parts_of(rw_pack_info(&parts, RICH));
}

/* Probes a block of just that size, so that a sanitizer sees any read past its end. */
static rw_status probe(size_t length, bool is_mended)
{
    test_allocator allocator;
    test_allocator_init(&allocator);
    uint8_t *copy = memcpy(malloc(length + !length), bytes, length);
    if (is_mended)
        mend_pack_checksum(copy, length);
    const char *fault = probe_pack(&allocator.hooks, copy, length, &error);
    free(copy);
    if (fault)
        ck_abort_msg("expected that %s", fault);
    assert_quietly(allocator.live_bytes == 0);
    return error.status;
}

START_TEST(every_other_length_is_refused)
{
    assert_ok(probe(size, false));
    for (size_t length = 0; length <= size + 16; length++)
        if (length != size)
            assert_fails(
                probe(length, _i && length > sizeof(rw_pack_header)), RW_ERR_CORRUPT,
                "probed: ", length < sizeof(rw_map_file_header) ? "not a map file" : "truncated");
}
END_TEST

START_TEST(every_altered_byte_is_refused)
{
    for (size_t at = 0; at < size; at++) {
        const uint8_t bit = (uint8_t)(1U << at % 8);
        bytes[at] ^= bit;
        assert_fails(probe(size, false), at == 4 || at == 5 ? RW_ERR_VERSION : RW_ERR_CORRUPT,
                     "probed: ", "map file");
        bytes[at] ^= bit;
    }
}
END_TEST

START_TEST(every_altered_byte_with_a_mended_checksum_is_refused_or_safe)
{
    static const uint8_t changes[] = {1, 0x80, 8, 0xff, 2, 4, 0x10, 0x20, 0x40};
    size_t accepted = 0;
    for (size_t at = 0; at < size; at++) {
        bytes[at] ^= changes[_i];
        rw_status status = probe(size, true);
        assert_quietly(status == RW_OK || status == RW_ERR_CORRUPT || status == RW_ERR_VERSION);
        accepted += status == RW_OK;
        bytes[at] ^= changes[_i];
    }
    ck_assert(accepted > size / 20 && accepted < size / 2);
}
END_TEST

START_TEST(foreign_pack_is_named)
{
    rw_pack_header *header = (rw_pack_header *)bytes;
    header->also_zero = 1;
    assert_fails(probe(size, true), RW_ERR_CORRUPT, "unknown fields");
    header->convention = 9;
    assert_fails(probe(size, true), RW_ERR_VERSION, "another calling convention (9,");
    header->common.machine = 243;
    assert_fails(probe(size, true), RW_ERR_VERSION, "another processor", "243");
    header->common.version = 3;
    assert_fails(probe(size, true), RW_ERR_VERSION, "version 3");
    header->common.version = 1;
    assert_fails(probe(size, true), RW_ERR_VERSION, "version 1", "rwmap convert");
}
END_TEST

START_TEST(misaligned_bytes_and_reserved_fields_are_named)
{
    rw_pack_bytes given = {bytes, size, .reserved = {1}};
    assert_fails(rw_pack_read(NULL, &given, NULL, NULL, &error), RW_ERR_VERSION, "reserved");
    ck_assert_ptr_null(probe_pack(NULL, memmove(bytes + 4, bytes, size), size, &error));
    assert_fails(error.status, RW_ERR_USAGE, "multiple of 8");
}
END_TEST

/* Any of these would outlive its removal. With the last, the removal would never end. */
START_TEST(body_that_is_not_where_its_index_says_is_refused)
{
    rw_code_info *plain = (rw_code_info *)rw_pack_info(&parts, PLAIN);
    if (_i == 0)
        plain->address += RW_PAGE_SIZE;
    else if (_i == 1)
        plain->size--;
    else if (_i == 2)
        ((rw_code_range *)rich.ranges)[1].offset--;
    else
        plain->address = -(uint64_t)8;
    assert_fails(probe(size, true), RW_ERR_CORRUPT, "not where its index says");
}
END_TEST

START_TEST(frame_that_no_builder_would_accept_is_refused)
{
    rw_value *value = (rw_value *)rich.values;
    value->location.offset = -1024;
    assert_fails(probe(size, true), RW_ERR_CORRUPT, "outside its frame");
    ((rw_page_entry *)parts.entries)->bitmap |= 2;
    assert_fails(probe(size, true), RW_ERR_CORRUPT, "both a root and a derived pointer");
    ((rw_page_entry *)parts.entries)->bitmap = 0;
    ((rw_shape *)parts.shapes)->first_slot.offset += 4;
    assert_fails(probe(size, true), RW_ERR_CORRUPT, "does not fit its bitmaps");
}
END_TEST

/* The first safepoint's value lies outside the second's frame. */
START_TEST(safepoint_never_has_the_values_of_another)
{
    ((rw_code_entry *)rich.entries)[1].offset++;
    mend_pack_checksum(bytes, size);
    rw_runtime *runtime;
    assert_ok(rw_runtime_create(NULL, &runtime, &error));
    assert_ok(rw_pack_register(runtime, 0, &(rw_pack_bytes){bytes, .size = size}, NULL, &error));
    const uintptr_t start = rw_pack_info(&parts, RICH)->address;
    const rw_code *code = rw_code_find(runtime, (const void *)start);
    ck_assert_uint_eq(rw_code_safepoint(code, start + 8).value_count, 1);
    ck_assert_uint_eq(rw_code_safepoint(code, start + 308).value_count, 0);
    rw_runtime_destroy(runtime);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("damaged packs");
    TCase *tests = add_case(suite, "damage");
    tcase_add_checked_fixture(tests, make_pack, NULL);
    tcase_add_loop_test(tests, every_other_length_is_refused, 0, 2);
    tcase_add_test(tests, every_altered_byte_is_refused);
    tcase_add_loop_test(tests, every_altered_byte_with_a_mended_checksum_is_refused_or_safe, 0,
                        sized(9, 3));
    tcase_add_test(tests, foreign_pack_is_named);
    tcase_add_test(tests, misaligned_bytes_and_reserved_fields_are_named);
    tcase_add_loop_test(tests, body_that_is_not_where_its_index_says_is_refused, 0, 4);
    tcase_add_test(tests, frame_that_no_builder_would_accept_is_refused);
    tcase_add_test(tests, safepoint_never_has_the_values_of_another);
    return suite;
}
