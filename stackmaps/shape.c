/* Lays a safepoint out as a shape. */
#include "stackmaps/shape.h"

#include "stackmaps/map.h"
#include "stackmaps/types.h"

enum { WORD = sizeof(rw_word) };

const rw_shape rw_no_shape = {.from_pointer = RW_NO_SHORTCUT, .from_chain = RW_NO_SHORTCUT};

/* A shape is laid out twice: into a bare header, to count its parts, and then for real. */
typedef struct layout {
    const rw_safepoint *point;
    rw_shape *shape;
    uint32_t bitmap; /* of the main window */
    /* NULL when counting. */
    rw_window *windows;
    rw_shape_derived *derived;
} layout;

/* Field by field, so that the padding stays zero. */
static void copy_location(rw_location *to, rw_location from)
{
    to->offset = from.offset;
    to->reg = from.reg;
    to->is_slot = from.is_slot;
}

static bool is_lane(rw_register reg)
{
    return reg < RW_ARCH_GENERALS && RW_LANE_REGISTERS >> reg & 1;
}

static uint8_t lane_of(rw_register reg)
{
    return (uint8_t)__builtin_popcount(RW_LANE_REGISTERS & ((1U << reg) - 1));
}

static bool is_from_edge(rw_location location)
{
    return location.is_slot && (location.reg == RW_FRAME_BASE || location.reg == RW_ARCH_SP);
}

static void note_location(rw_shape *shape, rw_location location)
{
    if (!location.is_slot)
        shape->summary.used_registers |= 1U << location.reg;
    else if (!is_from_edge(location))
        shape->base_registers |= 1U << location.reg;
    else if (location.reg == RW_FRAME_BASE && location.offset < -(int64_t)shape->depth)
        shape->depth = (uint64_t) - (location.offset & -WORD);
}

/* The stack pointer is at least `depth` below the base, so this needs the final depth. */
static void note_reach(rw_shape *shape, rw_location location)
{
    int64_t end = (location.offset | (WORD - 1)) + 1;
    if (location.reg == RW_ARCH_SP)
        end -= (int64_t)shape->depth;
    if (is_from_edge(location) && end > 0)
        rw_summary_reach(&shape->summary, (uint64_t)end);
    else if (location.is_slot && !is_from_edge(location))
        shape->summary.flags |= RW_SHAPE_UNBOUNDED;
}

static void each_location(rw_shape *shape, const rw_safepoint *point,
                          void (*note)(rw_shape *shape, rw_location location))
{
    for (uint32_t i = 0; i < point->root_count; i++)
        note(shape, point->roots[i].location);
    for (uint32_t i = 0; i < point->derived_count; i++)
        note(shape, point->derived[i].location);
}

static void lay_out_step(rw_shape *shape, const rw_body *body, const rw_safepoint *point)
{
    const rw_step *step = point->step;
    shape->base_register = step->base_register;
    shape->base_offset = step->base_offset;
    shape->return_offset = step->return_offset;
    shape->key = (uint8_t)body->signs_return_address;
    shape->depth = step->frame_size;
    shape->slack = step->frame_size ? 0 : RW_NO_SHORTCUT / 2 / WORD;
    note_location(shape, rw_in_slot(step->base_register, 0));
    note_location(shape, rw_in_slot(RW_FRAME_BASE, step->return_offset));
    for (uint32_t i = 0; i < step->save_count; i++) {
        rw_save save = step->saves[i];
        uint32_t index = (uint32_t)rw_register_index(save.reg);
        shape->saves[shape->save_count++] = (rw_shape_save){save.offset, index};
        shape->summary.saved_registers |= rw_bit(index);
        if (is_lane(save.reg))
            shape->lane_saves[lane_of(save.reg)] = save.offset;
        note_location(shape, rw_in_slot(RW_FRAME_BASE, save.offset));
    }
    int32_t fp_offset = shape->lane_saves[lane_of(RW_ARCH_FP)];
    shape->fp_offset = fp_offset ? fp_offset : step->return_offset;

    each_location(shape, point, note_location);
    each_location(shape, point, note_reach);
    uint64_t used = shape->summary.used_registers |= shape->base_registers;
    shape->kept_registers = (body->preserves_registers ? UINT64_MAX : RW_ARCH_CALLEE_SAVED) & ~used;
    if (used & ~shape->summary.saved_registers)
        shape->summary.flags |= RW_SHAPE_LOSES_REGISTERS;
    if (body->shares_slots)
        shape->summary.flags |= RW_SHAPE_SHARES_SLOTS;
}

static void lay_out_shortcuts(rw_shape *shape)
{
    bool is_by_fp = shape->base_register == RW_ARCH_FP;
    bool is_chained = is_by_fp && shape->fp_offset == -shape->base_offset &&
                      shape->return_offset == shape->fp_offset + WORD;
    shape->from_pointer =
        is_by_fp || shape->base_register == RW_ARCH_SP ? shape->base_offset : RW_NO_SHORTCUT;
    shape->from_chain = is_chained ? -shape->return_offset : RW_NO_SHORTCUT;
    if (!is_chained)
        shape->summary.flags |= RW_SHAPE_UNCHAINED;
}

static rw_type commonest_ordinary_type(const rw_safepoint *point)
{
    uint32_t counts[RW_INT] = {0};
    for (uint32_t i = 0; i < point->root_count; i++)
        counts[point->roots[i].type]++;
    rw_type commonest = RW_REF;
    for (rw_type type = RW_REF; type < (rw_type)RW_ORDINARY_TYPE_COUNT; type++)
        if (counts[type] > counts[commonest])
            commonest = type;
    return commonest;
}

/* The bit of a slot in the window that begins at `first`, or 0 if it lies outside. */
static uint32_t bit_in(rw_location first, rw_root root)
{
    uint32_t index = ((uint32_t)root.location.offset - (uint32_t)first.offset) /
                     (uint32_t)rw_type_size(root.type);
    bool is_in_row = first.is_slot && root.location.is_slot && root.location.reg == first.reg;
    return is_in_row && index < RW_WINDOW_SLOTS ? 1U << index : 0;
}

/* In a small frame it begins at the stack pointer, so that all safepoints there can share a shape.
 * Otherwise it begins at the first slot that it can have. */
static rw_location place_main_window(const rw_safepoint *point, rw_type type)
{
    rw_location bottom = rw_in_slot(RW_FRAME_BASE, -(int32_t)point->step->frame_size);
    rw_location first = bottom;
    bool is_small = true;
    for (uint32_t i = point->root_count; i-- > 0;) {
        rw_root root = point->roots[i];
        if (root.type != type || !is_from_edge(root.location))
            continue;
        first = root.location;
        is_small &= bit_in(bottom, root) != 0;
    }
    return is_small ? bottom : first;
}

static void count_other_root(rw_summary *summary, rw_root root)
{
    summary->flags |= RW_SHAPE_MORE_WINDOWS;
    if (root.type != RW_STACK_POINTER)
        ++*(root.location.is_slot ? &summary->other_slots : &summary->register_roots);
}

/* Roots ascend, so a further window is finished once a root of its type lies outside it. */
static void lay_out_roots(layout *out)
{
    rw_shape *shape = out->shape;
    rw_type main_type = commonest_ordinary_type(out->point);
    rw_location main_window = place_main_window(out->point, main_type);
    shape->type = (uint8_t)main_type;
    shape->window = main_window.offset;
    shape->is_window_from_base = main_window.reg == RW_FRAME_BASE;
    struct {
        rw_location first;
        uint32_t index;
    } newest[RW_INT] = {0};
    for (uint32_t i = 0; i < out->point->root_count; i++) {
        rw_root root = out->point->roots[i];
        if (root.type == main_type)
            shape->summary.flags |= (uint16_t)(1U << main_type);
        if (root.type > RW_TAGGED && root.type != RW_STACK_POINTER)
            shape->summary.flags |= RW_SHAPE_UNFILTERED;
        if (root.type == main_type && bit_in(main_window, root)) {
            out->bitmap |= bit_in(main_window, root);
        } else if (root.type == main_type && !root.location.is_slot && is_lane(root.location.reg)) {
            shape->root_lanes[shape->root_lane_count++] = lane_of(root.location.reg);
            shape->summary.register_roots++;
            shape->summary.flags |= RW_SHAPE_LANE_ROOTS;
        } else {
            count_other_root(&shape->summary, root);
            uint32_t bit = bit_in(newest[root.type].first, root);
            if (!bit) {
                newest[root.type].first = root.location;
                newest[root.type].index = shape->window_count++;
            }
            if (!out->windows)
                continue;
            rw_window *window = &out->windows[newest[root.type].index];
            rw_location first = newest[root.type].first;
            *window = (rw_window){first.offset, (uint16_t)(window->bitmap | (bit ? bit : 1)),
                                  (int8_t)first.reg, root.type & 0x7f, first.is_slot};
        }
    }
}

static void lay_out_derived(const layout *out)
{
    const rw_safepoint *point = out->point;
    out->shape->summary.derived_count = point->derived_count;
    for (uint32_t i = 0; i < point->derived_count; i++) {
        copy_location(&out->derived[i].location, point->derived[i].location);
        copy_location(&out->derived[i].base, point->derived[i].base);
        out->derived[i].base_type = rw_safepoint_root(point, point->derived[i].base)->type;
    }
}

rw_shape *rw_shape_make(rw_pool *pool, const rw_body *body, const rw_safepoint *safepoint,
                        uint32_t *bitmap)
{
    rw_shape counted = {0};
    lay_out_roots(&(layout){safepoint, .shape = &counted});
    rw_shape *shape =
        rw_pool_allocate(pool, sizeof *shape + safepoint->step->save_count * sizeof(rw_shape_save) +
                                   counted.window_count * sizeof(rw_window) +
                                   safepoint->derived_count * sizeof(rw_shape_derived));
    if (!shape)
        return NULL;
    lay_out_step(shape, body, safepoint);
    layout out = {safepoint, shape, .windows = (rw_window *)rw_shape_windows(shape)};
    out.derived = (rw_shape_derived *)(out.windows + counted.window_count);
    lay_out_roots(&out);
    lay_out_derived(&out);
    lay_out_shortcuts(shape);
    *bitmap = out.bitmap;
    return shape;
}
