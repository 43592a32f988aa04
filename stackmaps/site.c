/* Turns safepoints into sites, and shares their shapes. */
#include "stackmaps/site.h"

#include "arch/arch.h"
#include "stackmaps/map.h"

#include <assert.h>
#include <string.h>

enum { WORD = sizeof(rw_word), KEY_START = offsetof(rw_shape, base_offset) };

static_assert(offsetof(rw_shape, saves) == sizeof(rw_shape) && sizeof(rw_shape) == KEY_START + 80,
              "a shape has no padding");

/* A shape is laid out twice: into a bare header, to count its parts, and then for real. */
typedef struct layout {
    rw_shape *shape;
    uint32_t bitmap; /* of the first window */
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
    /* Rounded up, so that it seldom tells shapes apart. */
    uint64_t end =
        (uint64_t)((location.offset < 0 ? 0 : location.offset) | (RW_WINDOW_SIZE - 1)) + 1;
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
    shape->save_count = (uint16_t)step->save_count;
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
    if (out->bitmap == 0) {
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

static void lay_out(layout *out, const rw_safepoint *point)
{
    rw_shape *shape = out->shape;
    lay_out_step(shape, point->step);
    shape->slot_register = RW_FRAME_BASE;
    int32_t start = 0;
    for (uint32_t i = 0; i < point->root_count; i++) {
        rw_location location = point->roots[i].location;
        bool is_plain = point->roots[i].type == RW_REF;
        note_value(shape, location);
        if (is_plain && !location.is_slot) {
            shape->root_registers |= 1U << location.reg;
        } else if (is_plain && (out->bitmap == 0 || location.reg == shape->slot_register)) {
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

static rw_site site_flags(const rw_shape *shape, bool chained)
{
    rw_site flags = chained ? RW_SITE_CHAIN : 0;
    if (shape->root_registers || shape->save_count > chained)
        flags |= RW_SITE_REGISTERS;
    if (shape->window_count || shape->slack || shape->reach)
        flags |= RW_SITE_LOOSE;
    bool odd_base = !chained && shape->base_register != RW_ARCH_SP;
    bool odd_slots = shape->slot_register != RW_FRAME_BASE && shape->slot_register != RW_ARCH_SP;
    bool loses_fp = shape->held_registers & ~shape->saved_registers & rw_bit(RW_ARCH_FP);
    if (shape->rare_count || shape->derived_count || odd_base || odd_slots || loses_fp)
        flags |= RW_SITE_RARE;
    return flags;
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
    shape->kept_registers = untouched & ~(uint64_t)shape->held_registers;
    shape->shares_slots = body->shares_slots;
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
    return rw_site_keep((rw_site)bitmap << RW_ADDRESS_BITS | (rw_site)shape |
                        site_flags(shape, is_chained(safepoint->step)));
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
