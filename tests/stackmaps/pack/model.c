/* Lone bodies and packs come and go in a few pages across the edge of a table. A model of every
 * byte says what the index must answer. */
#include "roots/stack/state.h"
#include "tests/support/packs.h"

enum { SPAN = 5 * RW_PAGE_SIZE, ROUNDS = 120, MOST_MEMBERS = 12 };
static const uintptr_t span_start = ((uintptr_t)1 << 36) - (uintptr_t)2 * RW_PAGE_SIZE;

/* A *unit* is what one call registers. Units are numbered from 1. */
typedef struct model_byte {
    uint16_t unit;   /* or 0 */
    uint16_t start;  /* of the body */
    uint16_t bitmap; /* of a call that ends here, or 0 */
    uint16_t frame_size;
    /* A pack's body was removed with no memory to copy its page, so its entry may remain. */
    bool may_be_stale;
} model_byte;

static model_byte model[SPAN], planned[SPAN];
static rw_pack *packs[ROUNDS + 1];
static test_allocator allocator;
static rw_runtime *runtime;
static uint32_t frontier; /* the end of the latest body */

static void assert_as_model(void)
{
    for (uint32_t at = 0; at < SPAN; at++) {
        const model_byte *meant = &model[at];
        const rw_code *code = rw_index_code(&runtime->index, span_start + at);
        rw_safepoint_entry entry = rw_index_safepoint(&runtime->index, span_start + at + 1);
        if (meant->unit ? !code || (uintptr_t)rw_code_start(code) != span_start + meant->start
                        : code != NULL)
            ck_abort_msg("byte %u has the wrong body", at);
        if (entry ? rw_entry_bitmap(entry) != meant->bitmap ||
                        rw_entry_descriptor(entry)->depth != meant->frame_size
                  : meant->bitmap && !meant->may_be_stale)
            ck_abort_msg("byte %u has the wrong safepoint", at);
    }
}

/* Adds a body with two ranges to `planned`. Returns NULL if it would overlap another there. */
static rw_map *plan_body(uint16_t unit, uint32_t *start)
{
    const bool ascends = random_below(3);
    const uint32_t size = 3 + random_below(1U << (1 + random_below(ascends ? 8 : 13)));
    *start = frontier + random_below(3);
    if (!ascends || *start + size > SPAN)
        *start = random_below(SPAN - size);
    const uint32_t gap = 1 + random_below(size - 2), resume = gap + random_below(size - gap);
    for (uint32_t at = 0; at < size; at = at + 1 == gap ? resume : at + 1)
        if (planned[*start + at].unit)
            return NULL;
    frontier = *start + size;
    const uint32_t spacing = 2U << random_below(8);
    const uint16_t frame_size = (uint16_t)(BITMAP_FRAME + 16 * random_below(20));
    rw_builder *builder = rw_builder_create(NULL);
    for (uint32_t at = 0; at < size; at = at + 1 == gap ? resume : at + 1) {
        uint16_t bitmap = random_below(spacing) ? 0 : (uint16_t)((random_word() & 0x8421) | 2);
        planned[*start + at] = (model_byte){unit, (uint16_t)*start, bitmap, frame_size, false};
        if (bitmap)
            add_bitmap(builder, at + 1, bitmap);
    }
    const rw_code_range ranges[] = {{0, gap}, {resume, size - resume}};
    return finish_plain(builder, (rw_body){"random", size, .range_count = 2, .ranges = ranges},
                        frame_size);
}

static void maybe_starve(uint32_t calls)
{
    allocator.failing_call = random_below(4) ? 0 : allocator.calls + 1 + random_below(calls);
}

static bool has_starved(void)
{
    return allocator.failing_call && allocator.calls >= allocator.failing_call;
}

static rw_status add_lone_body(uint16_t unit)
{
    uint32_t start;
    rw_map *map = plan_body(unit, &start);
    maybe_starve(8);
    rw_status status =
        rw_code_register(runtime, (const void *)(span_start + start), map, NULL, &error);
    rw_map_destroy(map);
    return status;
}

/* A third of the packs get no handle, and so go with their last body. */
static rw_status add_pack(uint16_t unit)
{
    rw_packer *packer = rw_packer_create(NULL);
    bool is_empty = true;
    for (uint32_t start, left = 1 + random_below(MOST_MEMBERS); left > 0; left--) {
        rw_map *map = plan_body(unit, &start);
        assert_quietly(!map || rw_packer_add(packer, start, map, &error) == RW_OK);
        is_empty &= !map;
        rw_map_destroy(map);
    }
    rw_pack_bytes bytes = finish_pack(packer);
    maybe_starve(24);
    return rw_pack_register(runtime, span_start, &bytes,
                            is_empty || random_below(3) ? &packs[unit] : NULL, &error);
}

static void add_unit(uint16_t unit)
{
    memset(planned, 0, sizeof planned);
    /* Most packs avoid the code that is there, since one overlap refuses all their bodies. */
    const bool is_pack = random_below(3) == 0;
    for (uint32_t at = is_pack && random_below(4) ? 0 : SPAN; at < SPAN; at++)
        planned[at].unit = model[at].unit;
    rw_status status = is_pack ? add_pack(unit) : add_lone_body(unit);
    bool overlaps = false;
    for (uint32_t at = 0; at < SPAN; at++) {
        overlaps |= planned[at].unit == unit && model[at].unit;
        if (status == RW_OK && planned[at].unit == unit)
            model[at] = planned[at];
    }
    ck_assert_int_eq(status, has_starved() ? RW_ERR_MEMORY : overlaps ? RW_ERR_OVERLAP : RW_OK);
}

/* Removes the body at `address`, or perhaps its whole pack. */
static void remove_at(uint32_t address)
{
    const model_byte victim = model[address];
    const bool is_whole = packs[victim.unit] && random_below(3) == 0;
    maybe_starve(2);
    if (is_whole) {
        rw_pack_unregister(runtime, packs[victim.unit]);
        packs[victim.unit] = NULL;
    } else {
        rw_code_unregister(runtime, rw_code_find(runtime, (const void *)(span_start + address)));
    }
    for (model_byte *at = model; at < model + SPAN; at++) {
        if (at->unit == victim.unit && (is_whole || at->start == victim.start)) {
            at->unit = 0;
            at->may_be_stale = has_starved();
            at->bitmap = at->may_be_stale ? at->bitmap : 0;
        }
    }
}

static void remove_all(void)
{
    for (uint32_t at = 0; at < SPAN; at++)
        if (model[at].unit)
            remove_at(at);
    for (size_t unit = 0; unit <= ROUNDS; unit++)
        rw_pack_unregister(runtime, packs[unit]);
}

START_TEST(every_address_agrees_with_a_model_as_packs_and_bodies_come_and_go)
{
    seed_random(_i);
    test_allocator_init(&allocator);
    assert_ok(
        rw_runtime_create(&(rw_runtime_options){.allocator = &allocator.hooks}, &runtime, &error));
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        uint32_t victim = random_below(2) ? random_below(SPAN) : (frontier + SPAN - 1) % SPAN;
        if (model[victim].unit && random_below(2))
            remove_at(victim);
        else
            add_unit((uint16_t)round);
        if (round % 6 == 0)
            assert_as_model();
    }
    remove_all();
    const rw_index *index = &runtime->index;
    ck_assert(!index->packs && !index->thinned_packs);
    ck_assert_uint_eq(index->directory.page_count, 0);
    ck_assert_uint_eq(index->descs.by_shape.count, 0);
    ck_assert_uint_eq(rw_code_memory_of(runtime).cold, 0);
    rw_runtime_destroy(runtime);
    ck_assert_uint_eq(allocator.live_bytes, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pack model");
    add_property(add_case(suite, "model"),
                 every_address_agrees_with_a_model_as_packs_and_bodies_come_and_go, 40);
    return suite;
}
