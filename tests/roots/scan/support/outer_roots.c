/* This file changes and checks the arrays, tables and handles of a random test. */
#include "tests/roots/scan/support/outer_roots.h"

#include "tests/roots/scan/support/generations.h"
#include "tests/support/fixture.h"

#include <string.h>

enum { ARRAYS = 6, LONGEST = 1100, HANDLES = 300, FILLED = 8, INTERIOR_OFFSET = 4 };

typedef struct array {
    rw_word slots[LONGEST];
    uint32_t objects[LONGEST];
    uint32_t count;
    rw_type type;
    rw_globals *globals;
    rw_code *code;
    rw_root_card *cards; /* NULL unless it is tracked */
} array;

typedef struct handle {
    rw_handle made;
    rw_handle_kind kind;
    uint32_t object;
} handle;

static struct {
    array arrays[ARRAYS];
    handle handles[HANDLES];
} roots;

/* A pinned object in a nursery stays young, so a collector that has one could promise nothing. */
static bool can_pin(void)
{
    return generations.scans_pins_first &&
           (generations.kind < LARGE_BY_PROMISE || generations.kind == STICKY_BY_PROMISE);
}

/* Often a handle's object, so that several roots share it. */
static uintptr_t pick_object(void)
{
    const rw_word *shared = roots.handles[random_below(HANDLES)].made.slot;
    return shared && random_below(2) ? *shared : new_object(random_below(4));
}

static void fill_slot(array *in, uint32_t index)
{
    uintptr_t object = pick_object();
    in->objects[index] = number_at(object);
    in->slots[index] = !object                   ? 0
                       : in->type == RW_INTERIOR ? object + INTERIOR_OFFSET
                                                 : encode(in->type, object, index);
}

static rw_code *register_holder(const array *table)
{
    rw_builder *builder = rw_builder_create(NULL);
    rw_map *map;
    rw_code *code;
    rw_body body = {.name = "holder", .size = 1, .step = plain_step(16)};
    assert_quietly(rw_builder_finish(builder, &body, &map, &error) == RW_OK);
    assert_quietly(rw_code_register(fixture.runtime, table, map, &code, &error) == RW_OK);
    rw_map_destroy(map);
    rw_builder_destroy(builder);
    return code;
}

static void replace_array(array *at)
{
    static const rw_type types[] = {RW_REF, RW_REF, RW_TAGGED, RW_INTERIOR, RW_PINNED};
    rw_runtime *runtime = fixture.runtime;
    rw_globals_remove(runtime, at->globals);
    rw_code_unregister(runtime, at->code);
    memset(at, 0, sizeof *at);
    at->count = random_below(8) ? 1 + random_below(200) : LONGEST;
    at->type = types[random_below(can_pin() ? 5 : 4)];
    for (uint32_t i = 0; i < FILLED; i++)
        fill_slot(at, random_below(at->count));
    bool is_tracked = random_below(4);
    rw_status status;
    if (random_below(2)) {
        at->code = register_holder(at);
        status = is_tracked
                     ? rw_code_set_tracked_roots(runtime, at->code, at->slots, at->count, at->type,
                                                 &at->cards, &error)
                     : rw_code_set_roots(runtime, at->code, at->slots, at->count, at->type, &error);
    } else {
        status = is_tracked ? rw_globals_add_tracked(runtime, at->slots, at->count, at->type,
                                                     &at->globals, &at->cards, &error)
                            : rw_globals_add(runtime, at->slots, at->count, at->type, &at->globals,
                                             &error);
    }
    assert_quietly(status == RW_OK);
}

static void destroy_handle(handle *at)
{
    assert_quietly(rw_handle_destroy(fixture.runtime, at->made, &error) == RW_OK);
    *at = (handle){0};
}

static void write_handle(handle *at)
{
    uintptr_t object = pick_object();
    at->object = number_at(object);
    if (at->made.slot) {
        rw_handle_store(at->made, object);
        return;
    }
    at->kind = random_below(2)                 ? RW_HANDLE_WEAK
               : can_pin() && !random_below(4) ? RW_HANDLE_PINNED
                                               : RW_HANDLE_STRONG;
    assert_quietly((random_below(4) ? rw_handle_create_tracked : rw_handle_create)(
                       fixture.runtime, at->kind, object, &at->made, &error) == RW_OK);
}

void open_outer_roots(void)
{
    memset(&roots, 0, sizeof roots);
    for (size_t i = 0; i < ARRAYS; i++)
        replace_array(&roots.arrays[i]);
    for (size_t i = 0; i < HANDLES; i++)
        write_handle(&roots.handles[i]);
}

void change_outer_roots(void)
{
    for (uint32_t left = random_below(5); left; left--) {
        array *in = &roots.arrays[random_below(ARRAYS)];
        uint32_t roll = random_below(200), index = random_below(in->count);
        if (roll < 80) {
            fill_slot(in, index);
            if (in->cards)
                rw_root_barrier(in->cards, index);
        } else if (roll < 170) {
            write_handle(&roots.handles[random_below(HANDLES)]);
        } else if (roll < 190) {
            destroy_handle(&roots.handles[random_below(HANDLES)]);
        } else if (roll < 199) {
            replace_array(in);
        } else {
            for (size_t i = random_below(4); i < HANDLES; i++)
                destroy_handle(&roots.handles[i]);
        }
    }
}

void check_outer_roots(void)
{
    const rw_format *format = rw_runtime_format(fixture.runtime);
    for (array *in = roots.arrays; in < roots.arrays + ARRAYS; in++)
        for (uint32_t i = 0; i < in->count; i++)
            if (in->objects[i])
                assert_quietly(number_at(rw_slot_load(format, in->type,
                                                      (rw_slot){&in->slots[i]})) == in->objects[i]);
    for (const handle *at = roots.handles; at < roots.handles + HANDLES; at++) {
        if (at->kind == RW_HANDLE_WEAK && !is_alive(at->object))
            assert_quietly(*at->made.slot == 0);
        else if (at->made.slot)
            assert_quietly(number_at(*at->made.slot) == at->object);
    }
}
