/* This file has the generational collector's heap, and its collections. */
#include "tests/roots/scan/support/generations.h"

#include <string.h>

generations_state generations;

enum { NURSERY = 1 << 13, CELLS = 1 << 15, MOST_OBJECTS = 1 << 18 };

typedef enum age { FREE, YOUNG, OLD } age;

typedef struct cell {
    uint32_t number;
    age age;
    struct cell *survivor; /* in a collection: its copy or itself, once it has been reached */
} cell;

static struct {
    cell cells[CELLS]; /* the nursery, and then the rest */
    cell *used[CELLS];
    uint32_t used_count, next_cell[2], numbers;
    bool is_alive[MOST_OBJECTS];
    bool is_minor;
} heap;

static bool is_sticky(void)
{
    return generations.kind == STICKY_BY_TEST || generations.kind == STICKY_BY_PROMISE;
}

static bool promises(void)
{
    return generations.kind >= LARGE_BY_PROMISE;
}

static cell *cell_at(uintptr_t address)
{
    size_t index = (address - (uintptr_t)heap.cells) / sizeof(cell);
    return index < CELLS ? &heap.cells[index] : NULL;
}

/* Goes round the space, so that a cell is not soon used again. */
static cell *take_cell(bool in_nursery, age of, uint32_t number)
{
    uint32_t first = in_nursery ? 0 : NURSERY, count = in_nursery ? NURSERY : CELLS - NURSERY;
    cell *taken;
    uint32_t tries = 0;
    do {
        assert_quietly(tries++ < count);
        taken = &heap.cells[first + heap.next_cell[in_nursery]++ % count];
    } while (taken->age != FREE);
    *taken = (cell){.number = number, .age = of};
    return heap.used[heap.used_count++] = taken;
}

uintptr_t new_object(bool is_young)
{
    assert_quietly(++heap.numbers < MOST_OBJECTS);
    heap.is_alive[heap.numbers] = true;
    bool is_large = generations.kind != NURSERY_BY_RANGE && heap.numbers % 3 == 0;
    return (uintptr_t)take_cell(is_young && !is_large && !is_sticky(), is_young ? YOUNG : OLD,
                                heap.numbers);
}

uint32_t number_at(uintptr_t address)
{
    return cell_at(address) ? cell_at(address)->number : 0;
}

bool is_alive(uint32_t number)
{
    return heap.is_alive[number];
}

static bool is_young(void *context, uintptr_t address, rw_type type)
{
    assert_quietly(context == &heap && cell_at(address));
    assert_quietly(type == RW_INTERIOR || address == (uintptr_t)cell_at(address));
    return cell_at(address)->age != OLD;
}

static rw_region locate(void *context, uintptr_t pointer, rw_extent *object)
{
    (void)context;
    const cell *at = cell_at(pointer);
    if (!at || at->age == FREE)
        return at ? RW_NO_OBJECT : RW_OUTSIDE_HEAP;
    *object = (rw_extent){(uintptr_t)at, (uintptr_t)at, (uintptr_t)(at + 1)};
    return at->age == YOUNG ? RW_IN_YOUNG_OBJECT : RW_IN_OBJECT;
}

/* A survivor is marked, and so becomes old, at once. A full collection makes some old objects young
 * again, as a compactor might. */
static cell *keep_alive(cell *reached, bool is_pinned)
{
    assert_quietly(reached && reached->age != FREE);
    if (reached->survivor)
        return reached->survivor;
    if (heap.is_minor && reached->age == OLD)
        return reached;
    bool in_nursery = reached < heap.cells + NURSERY;
    age next = !promises() && random_below(100) < generations.survival_percent ? YOUNG : OLD;
    bool moves =
        !is_pinned && (in_nursery || !heap.is_minor || (is_sticky() && random_below(4) == 0));
    if (moves) {
        reached->survivor = take_cell(next == YOUNG && !is_sticky(), next, reached->number);
        reached->age = YOUNG; /* an address that an object has left must count as young */
        generations.moved++;
        return reached->survivor->survivor = reached->survivor;
    }
    /* An object in the nursery is young, and without a test any other is old. */
    bool is_placed = in_nursery || generations.kind == NURSERY_BY_RANGE;
    reached->age = !is_placed ? next : in_nursery ? YOUNG : OLD;
    return reached->survivor = reached;
}

static void trace_batch(void *context, const rw_batch *batch)
{
    (void)context;
    for (size_t i = 0; i < batch->count; i++) {
        uintptr_t address = rw_batch_load(batch, i);
        if (!address)
            continue;
        cell *reached = cell_at(address), *survivor = keep_alive(reached, batch->type == RW_PINNED);
        rw_batch_store(batch, i, address - (uintptr_t)reached + (uintptr_t)survivor);
    }
}

static bool survives(const cell *object)
{
    return object->survivor || (heap.is_minor && object->age == OLD);
}

static void update_weak(void *context, const rw_batch *batch)
{
    (void)context;
    for (size_t i = 0; i < batch->count; i++) {
        const cell *object = cell_at(*batch->slots[i].word);
        if (object && (object->survivor || !survives(object)))
            *batch->slots[i].word = (uintptr_t)object->survivor;
    }
}

static void sweep(void)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < heap.used_count; i++) {
        cell *object = heap.used[i];
        if (!survives(object)) {
            heap.is_alive[object->number] = false;
            generations.freed++;
        }
        if (survives(object) && (!object->survivor || object->survivor == object))
            (heap.used[kept++] = object)->survivor = NULL;
        else
            *object = (cell){0};
    }
    heap.used_count = kept;
}

rw_visitor minor_visitor(void)
{
    rw_visitor visitor = {.watermark_gap = generations.gap, .promotes_all = promises()};
    if (generations.kind == LARGE_BY_PROMISE || generations.kind == STICKY_BY_PROMISE)
        return visitor;
    if (!is_sticky()) {
        visitor.low = (uintptr_t)heap.cells;
        visitor.high = (uintptr_t)(heap.cells + NURSERY);
    }
    if (generations.kind != NURSERY_BY_RANGE) {
        visitor.is_young = is_young;
        visitor.young_context = &heap;
    }
    return visitor;
}

static void scan_group(rw_root_group group, const rw_visitor *visitor)
{
    uint32_t parts = generations.parts ? generations.parts : 1;
    for (uint32_t part = parts; part-- > 0;)
        assert_quietly(rw_scan_part(generations.runtime, group, part, parts, visitor, &error) ==
                       RW_OK);
}

static void scan_roots(const rw_visitor *visitor)
{
    if (!generations.parts) {
        assert_quietly(rw_scan(generations.runtime, visitor, &error) == RW_OK);
        return;
    }
    scan_group(RW_GROUP_GLOBALS, visitor);
    scan_group(RW_GROUP_CODE, visitor);
    for (rw_stack *stack = NULL; (stack = rw_stack_next(generations.runtime, stack));) {
        rw_stack_claim(stack);
        assert_quietly(rw_scan_stack(stack, visitor, &error) == RW_OK);
    }
}

void collect_objects(bool is_minor)
{
    if (generations.verifier)
        assert_quietly(rw_verify(generations.verifier, &error) == RW_OK);
    heap.is_minor = is_minor;
    rw_visitor visitor = is_minor ? minor_visitor() : (rw_visitor){.promotes_all = promises()};
    visitor.visit = trace_batch;
    if (generations.scans_pins_first) {
        visitor.types = RW_PINNING_ROOTS;
        scan_roots(&visitor);
    }
    generations.met = (rw_scan_stats){0};
    visitor.types = RW_ORDINARY_ROOTS | RW_TYPE_BIT(RW_INTERIOR);
    visitor.stats = &generations.met;
    scan_roots(&visitor);
    if (generations.scans_weak_last)
        rw_settle(generations.runtime);
    visitor.visit = update_weak;
    scan_group(RW_GROUP_WEAK, &visitor);
    if (!generations.scans_weak_last)
        rw_settle(generations.runtime);
    sweep();
}

void open_generations(rw_runtime *runtime, collector_kind kind)
{
    memset(&heap, 0, sizeof heap);
    generations = (generations_state){runtime, kind, .gap = 4, .scans_pins_first = true};
}

void verify_generations(void)
{
    assert_ok(rw_verifier_create(generations.runtime, locate, NULL, &generations.verifier, &error));
}

void close_generations(void)
{
    rw_verifier_destroy(generations.verifier);
    generations = (generations_state){0};
}
