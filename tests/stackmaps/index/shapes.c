/* rw_split_map reuses a shape where it can tell that the next descriptor has the same. A map's
 * first descriptor has none to reuse, so each safepoint is compared with a map of only that
 * safepoint. */
#include "base/alloc.h"
#include "base/intern.h"
#include "stackmaps/index/shape.h"
#include "stackmaps/map/map.h"
#include "tests/support/function.h"
#include "tests/support/packs.h"

#include <stdlib.h>

enum { POINTS = 200, WORD = sizeof(rw_word) };

static rw_interner shapes;

static uintptr_t name_shape(void *allocator, const rw_shape *shape)
{
    uint32_t number;
    assert_quietly(rw_intern(&shapes, allocator, shape, rw_shape_size(shape), &number));
    return number + (uintptr_t)1;
}

/* Splits the map into `splits`. Equal shapes get equal names, from any map. */
static void split(const rw_map *map, rw_allocator *allocator, rw_split *splits)
{
    rw_shape *scratch = malloc(rw_shape_room(map));
    uint32_t count = rw_split_map(map, scratch, splits, name_shape, allocator);
    free(scratch);
    assert_quietly(count == map->descriptors.count);
}

/* Gives a frame of `words` some roots of one type in its lowest slots, and at times one more item
 * that takes it just outside what is plain. The frame's top two words are its return address and
 * frame pointer. */
static void add_random_roots(rw_builder *builder, int32_t words, rw_type type)
{
    const rw_location spare =
        rw_in_slot(machine.sp, WORD * (int32_t)random_below((uint32_t)words - 2));
    const rw_location in_register = rw_in_register(machine.arguments[0]);
    const uint32_t bits =
        random_below(4) ? random_below(2 << RW_BITMAP_SLOTS) >> random_below(8) : 0;
    for (int32_t i = 0; i < words - 2; i++)
        if (bits >> i & 1 && i * WORD != spare.offset)
            rw_builder_root(builder, rw_in_slot(machine.sp, i * WORD), type);
    switch (random_below(16)) {
    case 0:
        rw_builder_root(builder, spare, (rw_type)random_below(RW_INT));
        break;
    case 1:
        rw_builder_root(builder, in_register, type);
        break;
    case 2:
        rw_builder_root(builder, rw_in_slot(RW_FRAME_BASE, WORD * (int32_t)random_below(2)), type);
        break;
    case 3:
        rw_builder_root(builder, spare, type);
        rw_builder_derived(builder, in_register, spare);
        break;
    default:
        rw_builder_root(builder, spare, type);
        break;
    case 4:
    case 5:
        break;
    }
}

static rw_map *finish(rw_builder *builder)
{
    return finish_plain(builder, (rw_body){"shapes", POINTS, .argument_size = 2 * WORD},
                        BITMAP_FRAME);
}

/* Neighbours mostly have one step and type, so that shapes are reused. */
static rw_map *random_map(void)
{
    rw_builder *builder = rw_builder_create(NULL);
    int32_t words = 0;
    rw_type type = RW_REF;
    rw_step step;
    for (uint32_t offset = 1; offset <= POINTS; offset++) {
        if (offset == 1 || random_below(16) == 0) {
            words = 4 + 2 * (int32_t)random_below(11);
            step =
                random_below(2)
                    ? plain_step(words * WORD)
                    : rw_frame_pointer_step(random_below(4) ? (uint32_t)words * WORD : 0, NULL, 0);
        }
        if (random_below(8) == 0)
            type = (rw_type)random_below(RW_PINNED + 1);
        rw_builder_safepoint(builder, offset, 0);
        rw_builder_step(builder, &step);
        add_random_roots(builder, words, type);
    }
    return finish(builder);
}

static rw_map *map_of_only(rw_safepoint point)
{
    rw_builder *builder = rw_builder_create(NULL);
    rw_builder_safepoint(builder, point.offset, 0);
    rw_builder_step(builder, point.step);
    for (uint32_t i = 0; i < point.root_count; i++)
        rw_builder_root(builder, point.roots[i].location, point.roots[i].type);
    for (uint32_t i = 0; i < point.derived_count; i++)
        rw_builder_derived(builder, point.derived[i].location, point.derived[i].base);
    return finish(builder);
}

START_TEST(safepoint_is_split_the_same_among_others_as_alone)
{
    seed_random(_i);
    rw_allocator allocator = rw_allocator_or_default(NULL);
    rw_map *map = random_map();
    rw_split splits[POINTS];
    split(map, &allocator, splits);
    uint32_t reused = 0;
    for (uint32_t i = 0; i < POINTS; i++) {
        const rw_split among = splits[((const rw_map_point *)map->points.items)[i].descriptor];
        rw_map *only = map_of_only(rw_map_safepoint(map, i));
        rw_split alone;
        split(only, &allocator, &alone);
        rw_map_destroy(only);
        assert_quietly(alone.is_first);
        assert_quietly(among.name == alone.name);
        assert_quietly(among.bitmap == alone.bitmap);
        reused += !among.is_first;
    }
    ck_assert_uint_gt(reused, 0);
    rw_map_destroy(map);
    rw_interner_free(&shapes, &allocator);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shapes");
    add_property(add_case(suite, "splitting"), safepoint_is_split_the_same_among_others_as_alone,
                 20);
    return suite;
}
