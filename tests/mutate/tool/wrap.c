/* Linked into a host with --wrap for the four functions below, so that the product has no way
 * to drop an entry. If MUTANT is set, it names the entry to leave out of its map. Otherwise this
 * lists on stderr the entries that collections come to; see tests/mutate/support/trial.h. */
#include "roots/debug/suspects.h"
#include "stackmaps/map/map.h"

#include <err.h>
#include <inttypes.h>
#include <rootwalk/rootwalk.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(rw_code_register) __wrap_rw_code_register, __real_rw_code_register;
__typeof__(rw_packer_add) __wrap_rw_packer_add;
__typeof__(rw_pack_register) __wrap_rw_pack_register, __real_rw_pack_register;
__typeof__(rw_verify) __wrap_rw_verify, __real_rw_verify;
/* NOLINTEND(bugprone-reserved-identifier) */

/* A safepoint's entries are numbered: its roots, its derived pointers, then its saves. */
static uint32_t entry_count(const rw_safepoint *point)
{
    return point->root_count + point->derived_count + point->step->save_count;
}

typedef enum progress { UNSEEN, MET, USED } progress;

typedef struct body {
    struct body *older;
    const rw_code *code;
    rw_map *map;
    uint64_t hash;      /* of the stored map, which names the body in any run */
    progress **entries; /* by safepoint, once that is met */
} body;

static body *_Atomic bodies;

static void *zeroed(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

static bool is_same(rw_location a, rw_location b)
{
    return a.is_slot == b.is_slot && a.reg == b.reg && a.offset == b.offset;
}

/* A derived pointer cannot be named without its base, so it goes too. A stored value would bring
 * the root back, so it is null until the map is finished. */
static void copy_safepoint(rw_builder *builder, const rw_map *map, uint32_t index, uint32_t dropped)
{
    rw_safepoint point = rw_map_safepoint(map, index);
    const rw_location *lost = dropped < point.root_count ? &point.roots[dropped].location : NULL;
    uint32_t entry = 0;
    rw_builder_safepoint(builder, point.offset, point.position);
    for (uint32_t i = 0; i < point.root_count; i++)
        if (entry++ != dropped)
            rw_builder_root(builder, point.roots[i].location, point.roots[i].type);
    for (uint32_t i = 0; i < point.derived_count; i++)
        if (entry++ != dropped && !(lost && is_same(*lost, point.derived[i].base)))
            rw_builder_derived(builder, point.derived[i].location, point.derived[i].base);
    rw_save saves[RW_RECORD_REGISTER_COUNT];
    rw_step step = *point.step;
    step.saves = saves;
    step.save_count = 0;
    for (uint32_t i = 0; i < point.step->save_count; i++)
        if (entry++ != dropped)
            saves[step.save_count++] = point.step->saves[i];
    rw_builder_step(builder, &step);
    for (uint32_t level = 1; level <= point.inlined_count; level++) {
        rw_inlined call = rw_map_inlined(map, index, level);
        rw_builder_inlined(builder, &call);
    }
    for (uint32_t i = 0; i < point.value_count; i++) {
        rw_value value = point.values[i];
        if (lost && value.kind == RW_VALUE_STORED && is_same(*lost, value.location)) {
            value.kind = RW_VALUE_CONSTANT;
            value.constant = 0;
        }
        rw_builder_value(builder, &value);
    }
}

static rw_status mutate(const rw_map *map, uint32_t safepoint, uint32_t entry, rw_map **mutant,
                        rw_error *error)
{
    rw_builder *builder = rw_builder_create(NULL);
    for (uint32_t i = 0; i < rw_map_safepoint_count(map); i++)
        copy_safepoint(builder, map, i, i == safepoint ? entry : UINT32_MAX);
    for (uint32_t i = 0; i < rw_map_rule_count(map); i++)
        rw_builder_rule(builder, rw_map_rule(map, i).offset, rw_map_rule(map, i).step);
    rw_status status = rw_builder_finish(builder, rw_map_body(map), mutant, error);
    rw_builder_destroy(builder);
    if (status != RW_OK)
        return status;
    rw_safepoint from = rw_map_safepoint(map, safepoint), to = rw_map_safepoint(*mutant, safepoint);
    if (entry_count(&to) >= entry_count(&from))
        errx(EXIT_SUCCESS, "the entry is still there");
    for (uint32_t i = 0; i < from.value_count; i++)
        ((rw_value *)to.values)[i] = from.values[i];
    return RW_OK;
}

rw_status __wrap_rw_code_register(rw_runtime *runtime, const void *start, const rw_map *map,
                                  rw_code **code, rw_error *error)
{
    size_t size = rw_map_encode(map, NULL, 0);
    uint8_t *bytes = zeroed(size, 1);
    rw_map_encode(map, bytes, size);
    body *added = zeroed(1, sizeof *added);
    added->hash = rw_hash(RW_HASH_SEED, bytes, size);
    added->entries = zeroed(rw_map_safepoint_count(map), sizeof *added->entries);

    char *wanted = getenv("MUTANT");
    rw_status status;
    if (wanted && strtoull(wanted, &wanted, 16) == added->hash) {
        uint32_t safepoint = (uint32_t)strtoul(wanted + 1, &wanted, 10);
        status =
            mutate(map, safepoint, (uint32_t)strtoul(wanted + 1, NULL, 10), &added->map, error);
    } else {
        status = rw_map_load(NULL, bytes, size, &added->map, error);
    }
    free(bytes);
    if (status == RW_OK)
        status = __real_rw_code_register(runtime, start, added->map, code, error);
    added->code = status == RW_OK ? *code : NULL;
    added->older = bodies;
    while (!atomic_compare_exchange_weak(&bodies, &added->older, added))
        continue;
    return status;
}

/* A pack with a mutant in it would be refused. So the maps that are meant for one are held back,
 * and are registered singly along with the empty pack. */
static struct held_map {
    struct held_map *older;
    uint64_t address;
    rw_map *map;
} * held_maps;

rw_status __wrap_rw_packer_add(rw_packer *packer, uint64_t address, const rw_map *map,
                               rw_error *error)
{
    (void)packer;
    struct held_map *held = zeroed(1, sizeof *held);
    *held = (struct held_map){held_maps, .address = address};
    held_maps = held;
    return rw_map_copy(map, &map->allocator, &held->map, error);
}

rw_status __wrap_rw_pack_register(rw_runtime *runtime, uintptr_t bias, const rw_pack_bytes *bytes,
                                  rw_pack **pack, rw_error *error)
{
    rw_status status = __real_rw_pack_register(runtime, bias, bytes, pack, error);
    for (struct held_map *held; status == RW_OK && (held = held_maps); free(held)) {
        rw_code *code;
        status = __wrap_rw_code_register(runtime, (const void *)(held->address + bias), held->map,
                                         &code, error);
        rw_map_destroy(held->map);
        held_maps = held->older;
    }
    return status;
}

typedef struct entry {
    const body *body;
    uint32_t safepoint, index;
} entry;

/* The place is spelt from the map, so it owes nothing to the verifier. */
static void advance(entry at, progress reached)
{
    if (!at.body || at.body->entries[at.safepoint][at.index] >= reached)
        return;
    at.body->entries[at.safepoint][at.index] = reached;
    rw_safepoint point = rw_map_safepoint(at.body->map, at.safepoint);
    uint32_t derived = at.index - point.root_count, save = derived - point.derived_count;
    bool is_root = at.index < point.root_count, is_derived = derived < point.derived_count;
    rw_location location = is_root      ? point.roots[at.index].location
                           : is_derived ? point.derived[derived].location
                                        : rw_in_register(point.step->saves[save].reg);
    const char *kind = !is_root           ? is_derived ? "derived" : "save"
                       : location.is_slot ? "slot"
                                          : "register";
    (void)fprintf(stderr, "%s %s %" PRIx64 ":%u:%u %s+0x%x: ", reached == MET ? "met" : "used",
                  kind, at.body->hash, at.safepoint, at.index, rw_map_body(at.body->map)->name,
                  point.offset);
    const char *reg = location.reg == RW_FRAME_BASE ? "base" : rw_register_name(location.reg);
    (void)fprintf(stderr, location.is_slot ? "[%s%+d]\n" : "%s\n", reg, location.offset);
}

static bool will_move(const rw_cursor *cursor, rw_location location, rw_type type)
{
    const rw_stack_state *state = rw_state_of(rw_iter_of(cursor)->stack);
    uintptr_t address =
        rw_slot_load(&state->runtime->format, type,
                     (rw_slot){rw_activation_locate(&rw_iter_of(cursor)->act, location)});
    return type < RW_PINNED && address && (address < state->low || address >= state->high);
}

/* `savers` has, for each register, the entry by which the walk finds it. */
static void take_census(const rw_cursor *cursor, entry savers[static RW_RECORD_REGISTER_COUNT])
{
    const body *found = bodies;
    while (found->code != cursor->frame.code)
        found = found->older;
    if (rw_map_safepoint_count(found->map) == 0)
        return;
    entry at = {found, 0, 0};
    while (rw_map_safepoint(found->map, at.safepoint).offset !=
           rw_code_offset(found->code, cursor->frame.pc))
        at.safepoint++;
    rw_safepoint point = rw_map_safepoint(found->map, at.safepoint);
    if (!found->entries[at.safepoint])
        found->entries[at.safepoint] = zeroed(entry_count(&point), sizeof(progress));

    advance(savers[rw_register_index(point.step->base_register)], USED);
    for (; at.index < point.root_count + point.derived_count; at.index++) {
        const rw_derived *derived =
            at.index < point.root_count ? NULL : &point.derived[at.index - point.root_count];
        const rw_root *root =
            derived ? rw_safepoint_root(&point, derived->base) : &point.roots[at.index];
        rw_location location = derived ? derived->location : root->location;
        advance(at, MET);
        if (!will_move(cursor, root->location, root->type))
            continue;
        advance(at, USED);
        if (!location.is_slot)
            advance(savers[rw_register_index(location.reg)], USED);
    }
    for (uint32_t i = 0; i < point.step->save_count; i++, at.index++) {
        advance(at, MET);
        savers[rw_register_index(point.step->saves[i].reg)] = at;
    }
}

rw_status __wrap_rw_verify(rw_verifier *verifier, rw_error *error)
{
    rw_runtime *runtime = verifier->runtime;
    for (const rw_stack *stack = NULL;
         !getenv("MUTANT") && (stack = rw_stack_next(runtime, stack));) {
        entry savers[RW_RECORD_REGISTER_COUNT] = {0};
        rw_cursor cursor;
        rw_cursor_start(&cursor, stack);
        while (rw_cursor_next(&cursor, NULL))
            if (cursor.frame.kind != RW_FRAME_COMPILED)
                memset(savers, 0, sizeof savers);
            else if (cursor.frame.level == 0)
                take_census(&cursor, savers);
    }
    return __real_rw_verify(verifier, error);
}
