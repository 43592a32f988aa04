/* Writes maps in their canonical form: sorts and merges what each safepoint names, and stores equal
 * steps and equal frame descriptors once. The builder and the importer of LLVM's section both make
 * their maps with it. A writer keeps its memory from one map to the next.
 *
 *     rw_writer_begin
 *     rw_writer_step                    the body's
 *     for each safepoint, by offset:    rw_writer_step, _root and _derived; rw_writer_safepoint;
 *                                       rw_writer_values, rw_writer_calls
 *     for each rule:                    rw_writer_step
 *     rw_writer_finish                  the only call that reports a failure
 *
 * The caller adds the rules, the ranges and the names of inlined calls to the draft itself, and
 * fills in its body but for the name, the step and the ranges.
 */
#pragma once

#include "stackmaps/map/draft.h"
#include "stackmaps/map/location.h"

/* A derived pointer and its base, as the keys of canonical locations. */
typedef struct rw_derived_key {
    uint64_t location, base;
} rw_derived_key;

/* A writer begins as zeros, but for `map.allocator`. */
typedef struct rw_writer {
    rw_map map; /* a draft */
    /* What the next safepoint names, in any order and with any repeats. */
    rw_vector roots;   /* uint64_t, from rw_root_key */
    rw_vector derived; /* rw_derived_key */
    /* The rest is private. */
    const char *name;
    rw_vector keys, slots;
} rw_writer;

/* Roots sort by location, and then by type. Any type too large for its bits is as invalid as the
 * largest that fits. */
enum { RW_ROOT_TYPE_BITS = 8, RW_ROOT_TYPE_MASK = (1 << RW_ROOT_TYPE_BITS) - 1 };

static inline uint64_t rw_root_key(uint64_t location, rw_type type)
{
    return location << RW_ROOT_TYPE_BITS |
           ((uint32_t)type < RW_ROOT_TYPE_MASK ? (uint32_t)type : RW_ROOT_TYPE_MASK);
}

/* Fails with RW_ERR_LIMIT if the name is too long, or the safepoints too many. */
rw_status rw_check_map_limits(const char *name, size_t safepoint_count, rw_error *error);

/* Begins a map, whose body is all zeros. `most_shared` bounds the number of calls to rw_writer_step
 * and rw_writer_safepoint together. `name` must last until the map is finished. */
void rw_writer_begin(rw_writer *writer, const char *name, size_t most_shared);

/* Returns the step's number, and adds the step if the map has none like it. */
uint32_t rw_writer_step(rw_writer *writer, const rw_step *step);

/* For a caller that tells steps apart by itself, and never calls rw_writer_step: adds a step that
 * is new to the map and in canonical form, whose saves are those from `first_save` on. Returns its
 * number. */
static inline uint32_t rw_writer_add_step(rw_writer *writer, const rw_step *step,
                                          const rw_vector *saves, uint32_t first_save)
{
    rw_map *map = &writer->map;
    const uint32_t number = map->steps.count, save_count = step->save_count;
    rw_save *added = rw_draft_extend(map, &map->saves, save_count, sizeof *added);
    for (uint32_t i = 0; added && i < save_count; i++)
        added[i] = ((const rw_save *)saves->items)[first_save + i];
    rw_draft_append(map, &map->steps, step, 1, sizeof *step);
    return number;
}

/* These two take the keys of canonical locations. */
static inline void rw_writer_root(rw_writer *writer, uint64_t location, rw_type type)
{
    rw_draft_append(&writer->map, &writer->roots, &(uint64_t){rw_root_key(location, type)}, 1,
                    sizeof(uint64_t));
}

static inline void rw_writer_derived(rw_writer *writer, uint64_t location, uint64_t base)
{
    rw_draft_append(&writer->map, &writer->derived, &(rw_derived_key){location, base}, 1,
                    sizeof(rw_derived_key));
}

/* Adds a safepoint, with the roots and derived pointers that have been given since the last. */
void rw_writer_safepoint(rw_writer *writer, uint32_t offset, uint32_t position, uint32_t step);

/* Each gives the latest safepoint all its items of one kind. Values may be in any order and form.
 */
void rw_writer_values(rw_writer *writer, const rw_value *values, uint32_t count);
void rw_writer_calls(rw_writer *writer, const rw_map_call *calls, uint32_t count);

/* Validates `writer->map`, which then lasts until the writer is next used. `checks_steps` is as for
 * rw_map_validate. Fails with RW_ERR_MAP, RW_ERR_LIMIT or RW_ERR_MEMORY. */
rw_status rw_writer_finish(rw_writer *writer, bool checks_steps, rw_error *error);

void rw_writer_free(rw_writer *writer);
