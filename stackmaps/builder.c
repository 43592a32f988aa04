/* Notes what a compiler says as it comes; then sorts it, and shares what is equal, into a map. */
#include "arch/arch.h"
#include "stackmaps/intern.h"
#include "stackmaps/map.h"

#include <rootwalk/builder.h>
#include <stdlib.h>
#include <string.h>

/* A safepoint or a rule. Steps are counted from 1; 0 stands for the body's. */
typedef struct note {
    uint32_t offset, position;
    rw_descriptor parts;
    uint32_t first_value, value_count;
} note;

typedef struct noted_step {
    rw_step step;
    uint32_t first_save;
} noted_step;

struct rw_builder {
    rw_allocator allocator;
    rw_vector points, rules; /* note */
    rw_vector steps;         /* noted_step */
    rw_vector saves, roots, derived, values;
    rw_status status; /* the first failure: RW_ERR_MEMORY, RW_ERR_USAGE or RW_ERR_LIMIT */
};

rw_builder *rw_builder_create(const rw_allocator *allocator)
{
    rw_allocator hooks = rw_allocator_or_default(allocator);
    rw_builder *builder = rw_zeroed(&hooks, sizeof *builder);
    if (builder)
        builder->allocator = hooks;
    return builder;
}

void rw_builder_destroy(rw_builder *builder)
{
    if (!builder)
        return;
    rw_allocator allocator = builder->allocator;
    rw_vector_free(&builder->points, &allocator, sizeof(note));
    rw_vector_free(&builder->rules, &allocator, sizeof(note));
    rw_vector_free(&builder->steps, &allocator, sizeof(noted_step));
    rw_vector_free(&builder->saves, &allocator, sizeof(rw_save));
    rw_vector_free(&builder->roots, &allocator, sizeof(rw_root));
    rw_vector_free(&builder->derived, &allocator, sizeof(rw_derived));
    rw_vector_free(&builder->values, &allocator, sizeof(rw_value));
    rw_release(&allocator, builder, sizeof *builder);
}

static bool is_usable(const rw_builder *builder)
{
    return builder && builder->status == RW_OK;
}

static void append(rw_builder *builder, rw_vector *vector, const void *items, size_t count,
                   size_t item_size)
{
    if (!rw_vector_append(vector, &builder->allocator, items, count, item_size))
        builder->status = RW_ERR_MEMORY;
}

static note *current_point(rw_builder *builder)
{
    if (!is_usable(builder))
        return NULL;
    if (builder->points.count == 0) {
        builder->status = RW_ERR_USAGE;
        return NULL;
    }
    return (note *)builder->points.items + builder->points.count - 1;
}

static uint32_t note_step(rw_builder *builder, const rw_step *step)
{
    noted_step noted = {*step, builder->saves.count};
    append(builder, &builder->saves, step->saves, step->save_count, sizeof(rw_save));
    append(builder, &builder->steps, &noted, 1, sizeof noted);
    return builder->steps.count;
}

void rw_builder_safepoint(rw_builder *builder, uint32_t offset, uint32_t position)
{
    if (!is_usable(builder))
        return;
    note point = {
        .offset = offset,
        .position = position,
        .parts = {.first_root = builder->roots.count, .first_derived = builder->derived.count},
        .first_value = builder->values.count,
    };
    if (builder->points.count == RW_MAX_SAFEPOINTS)
        builder->status = RW_ERR_LIMIT;
    else
        append(builder, &builder->points, &point, 1, sizeof point);
}

void rw_builder_root(rw_builder *builder, rw_location location, rw_type type)
{
    note *point = current_point(builder);
    if (!point)
        return;
    append(builder, &builder->roots, &(rw_root){location, type}, 1, sizeof(rw_root));
    point->parts.root_count++;
}

void rw_builder_derived(rw_builder *builder, rw_location location, rw_location base)
{
    note *point = current_point(builder);
    if (!point)
        return;
    append(builder, &builder->derived, &(rw_derived){location, base}, 1, sizeof(rw_derived));
    point->parts.derived_count++;
}

void rw_builder_value(rw_builder *builder, const rw_value *value)
{
    note *point = current_point(builder);
    if (!point)
        return;
    append(builder, &builder->values, value, 1, sizeof *value);
    point->value_count++;
    if (value->kind == RW_VALUE_STORED && (uint32_t)value->type < RW_INT)
        rw_builder_root(builder, value->location, value->type);
}

void rw_builder_step(rw_builder *builder, const rw_step *step)
{
    note *point = current_point(builder);
    if (point)
        point->parts.step = note_step(builder, step);
}

void rw_builder_rule(rw_builder *builder, uint32_t offset, const rw_step *step)
{
    if (!is_usable(builder))
        return;
    note rule = {.offset = offset, .parts.step = note_step(builder, step)};
    append(builder, &builder->rules, &rule, 1, sizeof rule);
}

/* Steps and descriptors are sorted, compared and hashed as arrays of these, which have no padding.
 */
typedef struct pair {
    uint64_t first, second;
} pair;

typedef struct finisher {
    const rw_builder *builder;
    rw_map *map;
    rw_interner steps, descriptors;
    rw_vector key; /* pair */
} finisher;

static int compare_pairs(const void *left, const void *right)
{
    const pair *a = left, *b = right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return (a->second > b->second) - (a->second < b->second);
}

static void add_pair(finisher *finish, uint64_t first, uint64_t second)
{
    rw_map_append(finish->map, &finish->key, &(pair){first, second}, 1, sizeof(pair));
}

/* Sorts the key from `start` on, drops repeats, and returns how many are left there. */
static uint32_t sort_pairs(finisher *finish, uint32_t start)
{
    if (finish->key.count <= start)
        return 0;
    pair *pairs = (pair *)finish->key.items + start;
    uint32_t count = finish->key.count - start, kept = 1;
    qsort(pairs, count, sizeof *pairs, compare_pairs);
    for (uint32_t i = 1; i < count; i++)
        if (compare_pairs(&pairs[i], &pairs[kept - 1]) != 0)
            pairs[kept++] = pairs[i];
    finish->key.count = start + kept;
    return kept;
}

/* Numbers the key, and says whether it is new. */
static bool intern_key(finisher *finish, rw_interner *interner, uint32_t *number)
{
    rw_map *map = finish->map;
    uint32_t known = interner->entries.count;
    *number = 0;
    if (!map->out_of_memory && !rw_intern(interner, &map->allocator, finish->key.items,
                                          finish->key.count * sizeof(pair), number))
        map->out_of_memory = true;
    return !map->out_of_memory && *number == known;
}

static uint32_t share_step(finisher *finish, rw_step step)
{
    enum { HEAD = 2 };
    if (step.base_register == RW_ARCH_SP && step.frame_size == 0 && step.base_offset > 0)
        step.frame_size = (uint32_t)step.base_offset;
    finish->key.count = 0;
    add_pair(finish, step.base_register, (uint32_t)step.base_offset);
    add_pair(finish, step.frame_size, (uint32_t)step.return_offset);
    for (uint32_t i = 0; i < step.save_count; i++)
        add_pair(finish, step.saves[i].reg, (uint32_t)step.saves[i].offset);
    step.save_count = sort_pairs(finish, HEAD);

    uint32_t number;
    if (!intern_key(finish, &finish->steps, &number))
        return number;
    rw_map *map = finish->map;
    const pair *saves = (const pair *)finish->key.items + HEAD;
    for (uint32_t i = 0; i < step.save_count; i++) {
        rw_save save = {(rw_register)saves[i].first, (int32_t)saves[i].second};
        rw_map_append(map, &map->saves, &save, 1, sizeof save);
    }
    rw_map_append(map, &map->steps, &step, 1, sizeof step);
    return number;
}

static uint32_t share_noted_step(finisher *finish, uint32_t noted)
{
    if (noted == 0)
        return 0;
    const noted_step *own = (const noted_step *)finish->builder->steps.items + (noted - 1);
    rw_step step = own->step;
    if (step.save_count)
        step.saves = (const rw_save *)finish->builder->saves.items + own->first_save;
    return share_step(finish, step);
}

static rw_location key_location(uint64_t key)
{
    return (rw_location){(int32_t)(key ^ 0x80000000), (rw_register)(key >> 32), key >> 48};
}

/* Adds to the map the descriptor whose roots and derived pointers are in `pairs`. */
static void add_descriptor(rw_map *map, rw_descriptor descriptor, const pair *pairs)
{
    descriptor.first_root = map->roots.count;
    descriptor.first_derived = map->derived.count;
    for (uint32_t i = 0; i < descriptor.root_count; i++, pairs++) {
        rw_root root = {key_location(pairs->first), (rw_type)pairs->second};
        rw_map_append(map, &map->roots, &root, 1, sizeof root);
    }
    for (uint32_t i = 0; i < descriptor.derived_count; i++, pairs++) {
        rw_derived derived = {key_location(pairs->first), key_location(pairs->second)};
        rw_map_append(map, &map->derived, &derived, 1, sizeof derived);
    }
    rw_map_append(map, &map->descriptors, &descriptor, 1, sizeof descriptor);
}

static uint64_t canonical_key(const rw_step *step, rw_location location)
{
    return rw_location_key(rw_location_canonical(step, location));
}

static uint32_t share_descriptor(finisher *finish, const rw_descriptor *noted)
{
    rw_descriptor shared = {.step = share_noted_step(finish, noted->step)};
    if (finish->map->out_of_memory)
        return 0;
    const rw_step *step = (const rw_step *)finish->map->steps.items + shared.step;
    const rw_root *roots = finish->builder->roots.items;
    const rw_derived *derived = finish->builder->derived.items;

    finish->key.count = 0;
    for (uint32_t i = noted->first_root; i < noted->first_root + noted->root_count; i++)
        add_pair(finish, canonical_key(step, roots[i].location), roots[i].type);
    shared.root_count = sort_pairs(finish, 0);
    for (uint32_t i = noted->first_derived; i < noted->first_derived + noted->derived_count; i++)
        add_pair(finish, canonical_key(step, derived[i].location),
                 canonical_key(step, derived[i].base));
    shared.derived_count = sort_pairs(finish, shared.root_count);
    add_pair(finish, shared.step, shared.root_count);

    uint32_t number;
    if (intern_key(finish, &finish->descriptors, &number))
        add_descriptor(finish->map, shared, finish->key.items);
    return number;
}

static void add_values(finisher *finish, const note *noted, rw_map_point *point)
{
    rw_map *map = finish->map;
    point->first_value = map->values.count;
    point->value_count = noted->value_count;
    for (uint32_t i = 0; i < noted->value_count && !map->out_of_memory; i++) {
        uint32_t step = ((const rw_descriptor *)map->descriptors.items)[point->descriptor].step;
        rw_value value = ((const rw_value *)finish->builder->values.items)[noted->first_value + i];
        if (value.kind == RW_VALUE_CONSTANT) {
            value.location = rw_in_register(0);
        } else {
            value.location =
                rw_location_canonical((const rw_step *)map->steps.items + step, value.location);
            value.constant = 0;
        }
        rw_map_append(map, &map->values, &value, 1, sizeof value);
    }
}

static int compare_offsets(const void *left, const void *right)
{
    const rw_map_point *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void add_safepoints(finisher *finish)
{
    rw_map *map = finish->map;
    const note *notes = finish->builder->points.items;
    uint32_t count = finish->builder->points.count;
    rw_map_append(map, &map->points, NULL, count, sizeof(rw_map_point));
    if (count == 0 || map->out_of_memory)
        return;
    /* Descriptors are numbered in order of offset, so until then each point names its note. */
    rw_map_point *points = map->points.items;
    for (uint32_t i = 0; i < count; i++)
        points[i] = (rw_map_point){notes[i].offset, notes[i].position, i, 0, 0};
    qsort(points, count, sizeof *points, compare_offsets);
    for (uint32_t i = 0; i < count && !map->out_of_memory; i++) {
        const note *noted = &notes[points[i].descriptor];
        points[i].descriptor = share_descriptor(finish, &noted->parts);
        add_values(finish, noted, &points[i]);
    }
}

static void fill_map(const rw_builder *builder, const rw_body *body, rw_map *map)
{
    finisher finish = {.builder = builder, .map = map};
    map->body = *body;
    map->body.name = map->name.items;
    rw_map_append(map, &map->ranges, body->ranges, body->range_count, sizeof(rw_range));
    share_step(&finish, body->step);
    add_safepoints(&finish);
    const note *rules = builder->rules.items;
    for (uint32_t i = 0; i < builder->rules.count; i++) {
        rw_map_rule_entry rule = {rules[i].offset, share_noted_step(&finish, rules[i].parts.step)};
        rw_map_append(map, &map->rules, &rule, 1, sizeof rule);
    }
    rw_interner_free(&finish.steps, &map->allocator);
    rw_interner_free(&finish.descriptors, &map->allocator);
    rw_vector_free(&finish.key, &map->allocator, sizeof(pair));
}

rw_status rw_builder_finish(const rw_builder *builder, const rw_body *body, rw_map **map,
                            rw_error *error)
{
    const char *name = body->name;
    if (!name)
        return rw_fail(error, RW_ERR_USAGE, "a body needs a name, for errors to give");
    size_t name_length = strnlen(name, RW_MAX_NAME + 1);
    if (name_length > RW_MAX_NAME)
        return rw_fail_in(error, RW_ERR_LIMIT, name, RW_WHOLE_BODY,
                          "the name is longer than the limit of %d bytes", RW_MAX_NAME);
    if (builder && builder->status == RW_ERR_LIMIT)
        return rw_fail_in(error, RW_ERR_LIMIT, name, RW_WHOLE_BODY,
                          "more safepoints than the limit of %d in one body", RW_MAX_SAFEPOINTS);
    if (builder && builder->status == RW_ERR_USAGE)
        return rw_fail_in(
            error, RW_ERR_USAGE, name, RW_WHOLE_BODY,
            "a root, derived pointer, value or step came before any rw_builder_safepoint");
    rw_map *made =
        is_usable(builder) ? rw_map_create(&builder->allocator, name, name_length) : NULL;
    if (!made)
        return rw_fail_in(error, RW_ERR_MEMORY, name, RW_WHOLE_BODY, "out of memory for its map");
    fill_map(builder, body, made);
    return rw_map_seal(made, map, error);
}
