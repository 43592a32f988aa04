/* Turns safepoints into sites, and shares their shapes. */
#include "stackmaps/site.h"

#include "arch/arch.h"
#include "stackmaps/map.h"

#include <assert.h>
#include <string.h>

enum { WORD = sizeof(rw_word), KEY_START = offsetof(rw_shape, to_fp) };

static_assert(offsetof(rw_shape, saves) == sizeof(rw_shape) && sizeof(rw_shape) == KEY_START + 96,
              "a shape has no padding");

const rw_shape rw_no_shape = {.to_fp = RW_NO_CHAIN};

/* A shape is laid out twice: into a bare header, to count its parts, and then for real. */
typedef struct layout {
    rw_shape *shape;
    uint32_t bitmap; /* of the first window */
    bool is_placed;  /* that window is */
    /* NULL when counting. */
    rw_window *windows;
    rw_root *rare;
    rw_rare_derived *derived;
} layout;

/* Field by field, so that the padding stays zero. */
static void copy_location(rw_location *to, rw_location from)
{
    to->offset = from.offset;
    to->reg = from.reg;
    to->is_slot = from.is_slot;
}

static void note_location(rw_shape *shape, rw_location location)
{
    if (!location.is_slot)
        shape->held_registers |= 1U << location.reg;
    else if (location.reg == RW_FRAME_BASE && location.offset < -(int32_t)shape->depth)
        shape->depth = (uint32_t)-location.offset;
    else if (location.reg != RW_FRAME_BASE && location.reg != RW_ARCH_SP)
        shape->base_registers |= 1U << location.reg;
}

static void note_value(rw_shape *shape, rw_location location)
{
    note_location(shape, location);
    if (!location.is_slot || (location.reg == RW_FRAME_BASE && location.offset < 0))
        return;
    uint64_t end =
        location.reg == RW_ARCH_SP ? (uint64_t)(location.offset | (WORD - 1)) + 1 : RW_ANYWHERE;
    if (end > shape->reach)
        shape->reach = end;
}

static void lay_out_step(rw_shape *shape, const rw_step *step)
{
    shape->base_register = step->base_register;
    shape->base_offset = step->base_offset;
    shape->return_offset = step->return_offset;
    shape->depth = step->frame_size;
    shape->slack = step->frame_size ? 0 : INT64_MAX;
    shape->save_count = (uint8_t)step->save_count;
    note_location(shape, rw_in_slot(step->base_register, 0));
    note_location(shape, rw_in_slot(RW_FRAME_BASE, step->return_offset));
    for (uint32_t i = 0; i < step->save_count; i++) {
        shape->saved_registers |= rw_bit((uint32_t)rw_register_index(step->saves[i].reg));
        note_location(shape, rw_in_slot(RW_FRAME_BASE, step->saves[i].offset));
    }
}

/* Slots ascend. `start` is where the newest window begins. */
static void lay_out_slot(layout *out, rw_location slot, int32_t *start)
{
    rw_shape *shape = out->shape;
    if (!out->is_placed) {
        out->is_placed = true;
        shape->slot_register = slot.reg;
        shape->window = *start = slot.offset;
    } else if (slot.offset - *start >= RW_WINDOW_SIZE) {
        shape->window_count++;
        *start = slot.offset;
    }
    uint32_t bit = 1U << (slot.offset - *start) / WORD;
    if (shape->window_count == 0) {
        out->bitmap |= bit;
    } else if (out->windows) {
        out->windows[shape->window_count - 1].offset = *start;
        out->windows[shape->window_count - 1].bitmap |= bit;
    }
}

/* Whether the plain slots are all in the window that begins at the stack pointer. */
static bool is_small(const rw_safepoint *point)
{
    uint32_t size = point->step->frame_size;
    for (uint32_t i = 0; i < point->root_count; i++) {
        rw_location at = point->roots[i].location;
        if (point->roots[i].type == RW_REF && at.is_slot &&
            (at.reg != RW_FRAME_BASE || (uint32_t)at.offset + size >= RW_WINDOW_SIZE))
            return false;
    }
    return size != 0;
}

static void lay_out(layout *out, const rw_safepoint *point)
{
    rw_shape *shape = out->shape;
    lay_out_step(shape, point->step);
    shape->slot_register = RW_FRAME_BASE;
    /* In a small frame one window does for every safepoint, so they can share a shape. */
    int32_t start = 0;
    out->is_placed = is_small(point);
    if (out->is_placed)
        shape->window = start = -(int32_t)point->step->frame_size;
    for (uint32_t i = 0; i < point->root_count; i++) {
        rw_location location = point->roots[i].location;
        bool is_plain = point->roots[i].type == RW_REF;
        note_value(shape, location);
        if (is_plain && !location.is_slot) {
            shape->root_registers |= 1U << location.reg;
        } else if (is_plain && (!out->is_placed || location.reg == shape->slot_register)) {
            lay_out_slot(out, location, &start);
        } else {
            if (out->rare) {
                copy_location(&out->rare[shape->rare_count].location, location);
                out->rare[shape->rare_count].type = point->roots[i].type;
            }
            shape->rare_count++;
        }
    }
    shape->derived_count = point->derived_count;
    for (uint32_t i = 0; i < point->derived_count; i++) {
        note_value(shape, point->derived[i].location);
        if (out->derived) {
            copy_location(&out->derived[i].location, point->derived[i].location);
            copy_location(&out->derived[i].base, point->derived[i].base);
            out->derived[i].base_type = rw_safepoint_root(point, point->derived[i].base)->type;
        }
    }
}

static rw_shape *make_shape(rw_pool *pool, const rw_safepoint *point, uint32_t *bitmap)
{
    rw_shape counted = {0};
    lay_out(&(layout){.shape = &counted}, point);
    rw_shape *shape = rw_pool_allocate(pool, sizeof *shape + counted.save_count * sizeof(int32_t) +
                                                 counted.window_count * sizeof(rw_window) +
                                                 counted.rare_count * sizeof(rw_root) +
                                                 counted.derived_count * sizeof(rw_rare_derived));
    if (!shape)
        return NULL;
    for (uint32_t i = 0; i < counted.save_count; i++)
        shape->saves[i] = point->step->saves[i].offset;
    layout out = {.shape = shape, .windows = (rw_window *)(shape->saves + counted.save_count)};
    out.rare = (rw_root *)(out.windows + counted.window_count);
    out.derived = (rw_rare_derived *)(out.rare + counted.rare_count);
    lay_out(&out, point);
    *bitmap = out.bitmap;
    return shape;
}

static bool is_chained(const rw_step *step)
{
    for (uint32_t i = 0; i < step->save_count; i++)
        if (step->saves[i].reg == RW_ARCH_FP)
            return step->base_register == RW_ARCH_FP &&
                   step->saves[i].offset == -step->base_offset &&
                   step->return_offset == WORD - step->base_offset;
    return false;
}

/* A register's value is where it was saved, so it needs nothing here. */
static void add_to_probe(rw_shape *shape, rw_location location)
{
    uint32_t distance = (uint32_t)location.offset - (uint32_t)shape->window;
    if (location.is_slot && location.reg == shape->slot_register && distance < RW_WINDOW_SIZE)
        shape->probe |= (uint16_t)(1U << distance / WORD);
    else if (location.is_slot)
        shape->flags |= RW_SHAPE_SPRAWLS;
}

static void tally_extras(rw_shape *shape, const rw_safepoint *point, bool chained)
{
    enum { MOST = UINT8_MAX };
    uint64_t counts[RW_TALLY_UNPROBED] = {
        (uint64_t)__builtin_popcount(shape->root_registers), [RW_TALLY_DERIVED] =
                                                                 shape->derived_count};
    for (uint32_t i = 0; i < shape->window_count; i++) {
        shape->flags |= RW_SHAPE_SPRAWLS;
        counts[RW_TALLY_SLOTS] += (uint64_t)__builtin_popcount(rw_shape_windows(shape)[i].bitmap);
    }
    for (uint32_t i = 0; i < point->step->save_count; i++) {
        rw_save save = point->step->saves[i];
        if (save.reg < RW_ARCH_GENERALS && !(chained && save.reg == RW_ARCH_FP))
            add_to_probe(shape, rw_in_slot(RW_FRAME_BASE, save.offset));
    }
    bool is_probed = true;
    for (uint32_t i = 0; i < shape->rare_count; i++) {
        const rw_root *root = &rw_shape_rare(shape)[i];
        is_probed &= root->type == RW_TAGGED;
        add_to_probe(shape, root->location);
        counts[root->location.is_slot ? RW_TALLY_SLOTS : RW_TALLY_REGISTERS]++;
    }
    for (uint32_t i = 0; i < shape->derived_count; i++)
        add_to_probe(shape, point->derived[i].base);
    is_probed &= counts[RW_TALLY_SLOTS] <= MOST && counts[RW_TALLY_DERIVED] <= MOST;
    for (uint32_t i = 0; i < RW_TALLY_UNPROBED && is_probed; i++)
        shape->tally |= counts[i] << 16 * i;
    shape->tally |= (uint64_t)!is_probed << 16 * RW_TALLY_UNPROBED;
}

/* Returns the flags of a common frame, or 0. */
static int classify(rw_shape *shape, const rw_safepoint *point)
{
    bool chained = is_chained(point->step);
    uint64_t fp = chained ? rw_bit(RW_ARCH_FP) : 0;
    if ((shape->slack ? !chained : shape->depth % WORD) || shape->reach == RW_ANYWHERE ||
        shape->base_registers != fp || shape->saved_registers & ~RW_ARCH_CALLEE_SAVED ||
        shape->held_registers & ~(shape->saved_registers & ~fp))
        return 0;
    tally_extras(shape, point, chained);
    return (chained ? RW_SHAPE_CHAIN : RW_SHAPE_BY_SP) |
           (shape->tally || shape->saved_registers != fp ? RW_SHAPE_EXTRAS : 0);
}

/* Of a common frame, in whole words. */
static uint64_t least_size(const rw_shape *shape)
{
    uint64_t size = shape->reach > shape->depth ? shape->reach : shape->depth;
    return (size + WORD - 1) / WORD * WORD;
}

typedef struct rw_buckets {
    rw_block block;
    size_t count;
    rw_block *chains[];
} rw_buckets;

static const char *key_of(const rw_block *shape)
{
    return (const char *)shape + KEY_START;
}

/* The link that points at the shape equal to `shape`, or else the NULL that ends its chain. */
static rw_block **find_link(rw_buckets *buckets, const rw_block *shape)
{
    size_t size = shape->size - KEY_START;
    rw_block **link = &buckets->chains[rw_hash(RW_HASH_SEED, key_of(shape), size) % buckets->count];
    while (*link &&
           ((*link)->size != shape->size || memcmp(key_of(*link), key_of(shape), size) != 0))
        link = &(*link)->next;
    return link;
}

static bool make_room(rw_shapes *shapes, rw_pool *pool)
{
    rw_buckets *old = shapes->buckets;
    if (old && shapes->count < old->count)
        return true;
    size_t count = 2 * shapes->count + 15;
    rw_buckets *grown = rw_pool_allocate(pool, sizeof *grown + count * sizeof(rw_block *));
    if (!grown)
        return false;
    grown->count = count;
    shapes->buckets = grown;
    if (!old)
        return true;
    for (size_t i = 0; i < old->count; i++) {
        for (rw_block *shape = old->chains[i], *next; shape; shape = next) {
            next = shape->next;
            shape->next = NULL;
            *find_link(grown, shape) = shape;
        }
    }
    rw_pool_free(pool, &old->block);
    return true;
}

rw_site rw_site_make(rw_shapes *shapes, rw_pool *pool, const rw_body *body,
                     const rw_safepoint *safepoint)
{
    uint32_t bitmap;
    rw_shape *shape = make_shape(pool, safepoint, &bitmap);
    if (!shape)
        return 0;
    uint64_t untouched = body->preserves_registers ? UINT64_MAX : RW_ARCH_CALLEE_SAVED;
    shape->kept_registers = untouched & ~(uint64_t)(shape->held_registers | shape->base_registers);
    int flags = body->shares_slots ? RW_SHAPE_SHARES_SLOTS : classify(shape, safepoint);
    shape->to_fp =
        flags & RW_SHAPE_CHAIN ? least_size(shape) - (uint64_t)shape->base_offset : RW_NO_CHAIN;
    shape->flags |= (uint8_t)(flags + (int)body->signs_return_address * RW_SHAPE_KEY_UNIT);
    if (rw_site_shape((rw_site)shape) != shape || !make_room(shapes, pool)) {
        rw_pool_free(pool, &shape->block);
        return 0;
    }
    rw_block **link = find_link(shapes->buckets, &shape->block);
    if (*link) {
        rw_pool_free(pool, &shape->block);
        shape = (rw_shape *)*link;
    } else {
        *link = &shape->block;
        shapes->count++;
    }
    return rw_site_keep(rw_site_of(shape, bitmap));
}

rw_site rw_site_keep(rw_site site)
{
    ((rw_shape *)rw_site_shape(site))->uses++;
    return site;
}

void rw_site_drop(rw_shapes *shapes, rw_pool *pool, rw_site site)
{
    rw_shape *shape = (rw_shape *)rw_site_shape(site);
    if (!shape || --shape->uses)
        return;
    *find_link(shapes->buckets, &shape->block) = shape->block.next;
    rw_pool_retire(pool, &shape->block);
    if (--shapes->count == 0) {
        rw_pool_free(pool, &shapes->buckets->block);
        shapes->buckets = NULL;
    }
}
