/* Fills a draft in, and finds the steps and frame descriptors that it has already.
 *
 * A step or a descriptor is looked up by its *key*, a list of words. Unlike the structs that they
 * stand for, keys have no padding or pointers. `keys` holds each distinct key after a word with its
 * length and the number of its step or descriptor. `slots` is a hash table, with linear probing, of
 * the places where those keys begin. */
#include "stackmaps/map/writer.h"

#include "arch/arch.h"
#include "base/compiler.h"
#include "base/fail.h"
#include "base/search.h"
#include "base/sort.h"
#include "stackmaps/map/validate.h"

#include <string.h>

/* This bit of a key's first word tells a step's from a descriptor's. */
#define STEP_KEY (UINT64_C(1) << 63)

/* A slot is empty if `place` is 0. */
typedef struct slot {
    uint32_t hash, place;
} slot;

static uint64_t pair(uint32_t high, uint32_t low)
{
    return high * (UINT64_C(1) << 32) + low;
}

rw_status rw_check_map_limits(const char *name, size_t safepoint_count, rw_error *error)
{
    if (strnlen(name, RW_MAX_NAME + 1) > RW_MAX_NAME)
        return rw_fail_in(error, RW_ERR_LIMIT, name, RW_WHOLE_BODY,
                          "the name is longer than the limit of %d bytes", RW_MAX_NAME);
    if (safepoint_count > RW_MAX_SAFEPOINTS)
        return rw_fail_in(error, RW_ERR_LIMIT, name, RW_WHOLE_BODY,
                          "more safepoints than the limit of %d in one body", RW_MAX_SAFEPOINTS);
    return RW_OK;
}

void rw_writer_begin(rw_writer *writer, const char *name, size_t most_shared)
{
    static const rw_body zeros;
    writer->map.body = zeros;
    rw_draft_begin(&writer->map, name, strnlen(name, RW_MAX_NAME + 1));
    writer->name = name;
    writer->roots.count = writer->derived.count = writer->keys.count = writer->slots.count = 0;
    /* The table is never more than half full. A lone key has nothing to equal, and needs none. */
    size_t slot_count = most_shared > 1 ? (size_t)4 << (63 - __builtin_clzll(most_shared)) : 0;
    rw_draft_append(&writer->map, &writer->slots, NULL, slot_count, sizeof(slot));
}

/* Returns room for a key after those that the writer has, or NULL. */
RW_ALWAYS_INLINE uint64_t *begin_key(rw_writer *writer, size_t length)
{
    rw_map *map = &writer->map;
    if (!rw_vector_reserve(&writer->keys, &map->allocator, 1 + length, sizeof(uint64_t)))
        map->out_of_memory = true;
    return map->out_of_memory ? NULL : (uint64_t *)writer->keys.items + writer->keys.count + 1;
}

/* Looks up the key that begin_key made room for, and returns its number. If there is no equal key,
 * keeps this one with the number `next`. */
RW_ALWAYS_INLINE uint32_t number_key(rw_writer *writer, uint32_t length, uint32_t next)
{
    if (writer->slots.count == 0)
        return next;
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const uint32_t place = writer->keys.count + 1, mask = writer->slots.count - 1;
    uint64_t *words = writer->keys.items, mixed = 0;
    for (const uint64_t *word = words + place; word < words + place + length; word++)
        mixed = ((mixed << 32 | mixed >> 32) ^ *word) * golden_ratio;
    const uint32_t hash = (uint32_t)((mixed ^ mixed >> 32) * golden_ratio >> 32);
    slot *slots = writer->slots.items;
    uint32_t at = hash & mask;
    for (; slots[at].place; at = (at + 1) & mask) {
        const uint64_t *known = words + slots[at].place;
        if (slots[at].hash == hash && known[-1] >> 32 == length &&
            memcmp(known, words + place, length * sizeof *words) == 0)
            return (uint32_t)known[-1];
    }
    slots[at] = (slot){hash, place};
    words[place - 1] = pair(length, next);
    writer->keys.count = place + length;
    return next;
}

uint32_t rw_writer_step(rw_writer *writer, const rw_step *step)
{
    enum { HEAD = 2 };
    rw_map *map = &writer->map;
    uint32_t frame_size = step->frame_size, save_count = step->save_count;
    if (step->base_register == RW_ARCH_SP && frame_size == 0 && step->base_offset > 0)
        frame_size = (uint32_t)step->base_offset;
    uint64_t *key = begin_key(writer, HEAD + (size_t)save_count);
    if (!key)
        return 0;
    key[0] = STEP_KEY | pair(step->base_register, (uint32_t)step->base_offset);
    key[1] = pair(frame_size, (uint32_t)step->return_offset);
    for (uint32_t i = 0; i < save_count; i++)
        key[HEAD + i] = pair(step->saves[i].reg, (uint32_t)step->saves[i].offset);
    save_count = rw_sort_distinct(key + HEAD, save_count);

    uint32_t number = number_key(writer, HEAD + save_count, map->steps.count);
    if (number < map->steps.count)
        return number;
    rw_save *saves = rw_draft_extend(map, &map->saves, save_count, sizeof *saves);
    for (uint32_t i = 0; saves && i < save_count; i++)
        saves[i] = (rw_save){(rw_register)(key[HEAD + i] >> 32), (int32_t)key[HEAD + i]};
    rw_step *added = rw_draft_extend(map, &map->steps, 1, sizeof *added);
    if (added)
        *added = (rw_step){step->base_register, step->base_offset, frame_size, step->return_offset,
                           .save_count = save_count};
    return number;
}

static int compare_derived(const void *left, const void *right)
{
    const rw_derived_key *a = left, *b = right;
    return a->location != b->location ? rw_compare(a->location, b->location)
                                      : rw_compare(a->base, b->base);
}

/* Sorts the derived pointers, of which there is at least one, and drops repeats. */
static void merge_derived(rw_vector *vector)
{
    rw_derived_key *derived = vector->items;
    rw_vector_sort(vector, sizeof *derived, compare_derived);
    uint32_t kept = 1;
    for (uint32_t i = 1; i < vector->count; i++)
        if (compare_derived(&derived[i], &derived[kept - 1]) != 0)
            derived[kept++] = derived[i];
    vector->count = kept;
}

/* `words` has the keys of the roots, and then a pair of keys for each derived pointer. */
static void add_descriptor(rw_map *map, uint32_t step, const uint64_t *words, uint32_t root_count,
                           uint32_t derived_count)
{
    rw_map_descriptor *added = rw_draft_extend(map, &map->descriptors, 1, sizeof *added);
    if (!added)
        return;
    *added =
        (rw_map_descriptor){step, map->roots.count, root_count, map->derived.count, derived_count};
    rw_root *roots = rw_draft_extend(map, &map->roots, root_count, sizeof *roots);
    for (size_t i = 0; roots && i < root_count; i++) {
        const uint64_t key = words[i];
        rw_set_location(&roots[i].location, key >> RW_ROOT_TYPE_BITS);
        roots[i].type = (rw_type)(key & RW_ROOT_TYPE_MASK);
    }
    words += root_count;
    rw_derived *derived = rw_draft_extend(map, &map->derived, derived_count, sizeof *derived);
    for (uint32_t i = 0; derived && i < derived_count; i++, words += 2)
        derived[i] = (rw_derived){rw_key_location(words[0]), rw_key_location(words[1])};
}

static uint32_t share_descriptor(rw_writer *writer, uint32_t step)
{
    rw_map *map = &writer->map;
    const uint64_t *roots = writer->roots.items;
    const rw_derived_key *derived = writer->derived.items;
    if (writer->derived.count > 1)
        merge_derived(&writer->derived);
    const uint32_t root_count = rw_sort_distinct(writer->roots.items, writer->roots.count);
    const uint32_t derived_count = writer->derived.count;
    uint64_t *key = begin_key(writer, 1 + (size_t)root_count + 2 * (size_t)derived_count);
    if (!key)
        return 0;
    uint32_t length = 1 + root_count;
    key[0] = pair(step, root_count);
    for (size_t i = 0; i < root_count; i++)
        key[1 + i] = roots[i];
    for (uint32_t i = 0; i < derived_count; i++) {
        key[length++] = derived[i].location;
        key[length++] = derived[i].base;
    }
    uint32_t number = number_key(writer, length, map->descriptors.count);
    if (number == map->descriptors.count)
        add_descriptor(map, step, key + 1, root_count, derived_count);
    return number;
}

void rw_writer_safepoint(rw_writer *writer, uint32_t offset, uint32_t position, uint32_t step)
{
    rw_map *map = &writer->map;
    uint32_t descriptor = share_descriptor(writer, step);
    writer->roots.count = writer->derived.count = 0;
    rw_map_point *added = rw_draft_extend(map, &map->points, 1, sizeof *added);
    if (added)
        *added = (rw_map_point){offset, position, descriptor, .first_value = map->values.count,
                                .first_call = map->calls.count};
}

static rw_map_point *latest_point(const rw_map *map)
{
    return (rw_map_point *)map->points.items + map->points.count - 1;
}

void rw_writer_values(rw_writer *writer, const rw_value *values, uint32_t count)
{
    rw_map *map = &writer->map;
    rw_value *added = rw_draft_extend(map, &map->values, count, sizeof *added);
    if (!added || map->out_of_memory)
        return;
    const rw_step *step = rw_map_safepoint_at(map, map->points.count - 1).step;
    for (uint32_t i = 0; i < count; i++) {
        added[i] = values[i];
        if (values[i].kind == RW_VALUE_CONSTANT || values[i].kind == RW_VALUE_REMOVED) {
            added[i].location = rw_in_register(0);
        } else {
            added[i].location = rw_location_canonical(step, values[i].location);
            added[i].constant = 0;
        }
    }
    rw_vector_sort(&(rw_vector){added, count, count}, sizeof *added, rw_value_compare);
    latest_point(map)->value_count = count;
}

void rw_writer_calls(rw_writer *writer, const rw_map_call *calls, uint32_t count)
{
    rw_map *map = &writer->map;
    rw_draft_append(map, &map->calls, calls, count, sizeof *calls);
    if (!map->out_of_memory)
        latest_point(map)->call_count = count;
}

rw_status rw_writer_finish(rw_writer *writer, bool checks_steps, rw_error *error)
{
    rw_map *map = &writer->map;
    if (map->name.count - 1 > RW_MAX_NAME || map->points.count > RW_MAX_SAFEPOINTS)
        RW_TRY(rw_check_map_limits(writer->name, map->points.count, error));
    map->body.name = writer->name;
    return rw_map_validate(map, checks_steps, error);
}

void rw_writer_free(rw_writer *writer)
{
    const rw_allocator *allocator = &writer->map.allocator;
    rw_vector_free(&writer->roots, allocator, sizeof(uint64_t));
    rw_vector_free(&writer->derived, allocator, sizeof(rw_derived_key));
    rw_vector_free(&writer->keys, allocator, sizeof(uint64_t));
    rw_vector_free(&writer->slots, allocator, sizeof(slot));
    rw_draft_free(&writer->map);
}
