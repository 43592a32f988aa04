/* Lays a safepoint out as a shape. */
#include "stackmaps/index/descriptor.h"

#include "stackmaps/map/map.h"
#include "stackmaps/map/types.h"

enum { WORD = sizeof(rw_word) };

const rw_descriptor rw_no_descriptor = {.from_pointer = RW_NO_SHORTCUT,
                                        .from_chain = RW_NO_SHORTCUT};

/* A shape is laid out twice: into a bare header, to count its parts, and then for real. */
typedef struct layout {
    const rw_safepoint *point;
    rw_descriptor *desc;
    uint32_t bitmap;    /* for the site */
    rw_type entry_type; /* the commonest ordinary one */
    uint8_t lane_count;
    /* NULL when counting. */
    rw_desc_bitmap *windows;
    rw_desc_derived *derived;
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

/* RW_NO_ORIGIN for a register, or a slot that is given from none of them. */
static rw_origin origin_of(rw_location location)
{
    if (!location.is_slot)
        return RW_NO_ORIGIN;
    return location.reg == RW_ARCH_SP             ? RW_FROM_SP
           : location.reg == RW_FRAME_BASE        ? RW_FROM_BASE
           : location.reg == RW_ARCH_BASE_POINTER ? RW_FROM_BASE_POINTER
                                                  : RW_NO_ORIGIN;
}

static void note_location(rw_descriptor *desc, rw_location location)
{
    if (!location.is_slot)
        desc->summary.used_registers |= 1U << location.reg;
    else if (location.reg != RW_ARCH_SP && location.reg != RW_FRAME_BASE)
        desc->base_registers |= 1U << location.reg;
    else if (location.reg == RW_FRAME_BASE && location.offset < -(int64_t)desc->depth)
        desc->depth = (uint64_t) - (location.offset & -WORD);
}

/* The stack pointer is at least `depth` below the base, so this needs the final depth. */
static void note_reach(rw_descriptor *desc, rw_location location)
{
    rw_origin origin = origin_of(location);
    int32_t end = (location.offset | (WORD - 1)) + 1;
    int64_t above = origin == RW_FROM_SP ? end - (int64_t)desc->depth : end;
    if (origin == RW_FROM_BASE_POINTER) {
        bool is_first = !(desc->summary.flags & RW_DESC_BASE_POINTER);
        desc->summary.flags |= RW_DESC_BASE_POINTER;
        if (is_first || location.offset < desc->pointer_low)
            desc->pointer_low = location.offset;
        if (is_first || end > desc->pointer_high)
            desc->pointer_high = end;
    } else if (origin != RW_NO_ORIGIN && above > 0) {
        rw_summary_reach(&desc->summary, (uint64_t)above);
    } else if (origin == RW_NO_ORIGIN && location.is_slot) {
        desc->summary.flags |= RW_DESC_UNBOUNDED;
    }
}

static void each_location(rw_descriptor *desc, const rw_safepoint *point,
                          void (*note)(rw_descriptor *desc, rw_location location))
{
    for (uint32_t i = 0; i < point->root_count; i++)
        note(desc, point->roots[i].location);
    for (uint32_t i = 0; i < point->derived_count; i++)
        note(desc, point->derived[i].location);
}

static void lay_out_step(rw_descriptor *desc, const rw_body *body, const rw_safepoint *point)
{
    const rw_step *step = point->step;
    desc->base_register = step->base_register;
    desc->base_offset = step->base_offset;
    desc->return_offset = step->return_offset;
    desc->key = (uint8_t)body->signs_return_address;
    desc->depth = step->frame_size;
    desc->slack = step->frame_size ? 0 : RW_NO_SHORTCUT / 2 / WORD;
    note_location(desc, rw_in_slot(step->base_register, 0));
    note_location(desc, rw_in_slot(RW_FRAME_BASE, step->return_offset));
    for (uint32_t i = 0; i < step->save_count; i++) {
        rw_save save = step->saves[i];
        uint32_t index = (uint32_t)rw_register_index(save.reg);
        desc->saves[desc->save_count++] = (rw_desc_save){save.offset, index};
        desc->summary.saved_registers |= rw_bit(index);
        if (is_lane(save.reg))
            desc->lane_saves[rw_lane_of(save.reg)] = save.offset;
        note_location(desc, rw_in_slot(RW_FRAME_BASE, save.offset));
    }
    int32_t fp_offset = desc->lane_saves[rw_lane_of(RW_ARCH_FP)];
    desc->fp_offset = fp_offset ? fp_offset : step->return_offset;

    each_location(desc, point, note_location);
    each_location(desc, point, note_reach);
    uint64_t used = desc->summary.used_registers |= desc->base_registers;
    desc->kept_registers = (body->preserves_registers ? UINT64_MAX : RW_ARCH_CALLEE_SAVED) & ~used;
    if (used & ~desc->summary.saved_registers)
        desc->summary.flags |= RW_DESC_LOSES_REGISTERS;
    if (body->shares_slots)
        desc->summary.flags |= RW_DESC_SHARES_SLOTS;
}

static void lay_out_shortcuts(rw_descriptor *desc)
{
    bool is_by_fp = desc->base_register == RW_ARCH_FP;
    bool is_chained = is_by_fp && desc->fp_offset == RW_ARCH_FP_TO_LINK - desc->base_offset &&
                      desc->return_offset == RW_ARCH_FP_TO_RETURN - desc->base_offset;
    desc->from_pointer =
        is_by_fp || desc->base_register == RW_ARCH_SP ? desc->base_offset : RW_NO_SHORTCUT;
    desc->from_chain = is_chained ? -desc->return_offset : RW_NO_SHORTCUT;
    if (!is_chained)
        desc->summary.flags |= RW_DESC_UNCHAINED;
}

/* The bit of a slot in the window that begins at `first`, or 0 if it lies outside. */
static uint32_t bit_in(rw_location first, rw_root root)
{
    uint32_t index = ((uint32_t)root.location.offset - (uint32_t)first.offset) /
                     (uint32_t)rw_type_size(root.type);
    bool is_in_row = first.is_slot && root.location.is_slot && root.location.reg == first.reg;
    return is_in_row && index < RW_BITMAP_SLOTS ? 1U << index : 0;
}

/* In a small frame the main window begins at the stack pointer, so that all the safepoints there
 * can share a shape. Otherwise it begins at the first slot of its type. */
static rw_location place_main_window(const rw_safepoint *point, rw_type type)
{
    rw_location bottom = rw_in_slot(RW_FRAME_BASE, -(int32_t)point->step->frame_size);
    rw_location first = bottom;
    bool is_small = true;
    for (uint32_t i = point->root_count; i-- > 0;) {
        rw_root root = point->roots[i];
        if (root.type != type || origin_of(root.location) == RW_NO_ORIGIN)
            continue;
        first = root.location;
        is_small &= bit_in(bottom, root) != 0;
    }
    return is_small ? bottom : first;
}

/* Returns whether the root is a main one. */
static bool add_main_root(layout *out, rw_root root, rw_location window)
{
    rw_descriptor *desc = out->desc;
    rw_main_roots *main = &desc->main[root.type];
    uint32_t bit = bit_in(window, root);
    if (bit && main->entry_mask) {
        out->bitmap |= bit;
    } else if (bit) {
        main->bitmap |= (uint16_t)bit;
        desc->summary.other_slots++;
    } else if (!root.location.is_slot && is_lane(root.location.reg)) {
        desc->root_lanes[out->lane_count++] = rw_lane_of(root.location.reg);
        main->lane_count++;
        desc->summary.register_roots++;
        desc->summary.flags |= RW_DESC_LANE_ROOTS;
    } else {
        return false;
    }
    desc->summary.flags |= (uint16_t)(1U << root.type);
    return true;
}

/* Roots ascend, so a window is finished once a root lies outside it. `window` is where the latest
 * of this type begins. */
static void add_other_root(const layout *out, rw_root root, rw_location *window)
{
    rw_descriptor *desc = out->desc;
    desc->summary.flags |= RW_DESC_MORE_BITMAPS;
    if (root.type != RW_STACK_POINTER)
        ++*(root.location.is_slot ? &desc->summary.other_slots : &desc->summary.register_roots);
    uint32_t bit = bit_in(*window, root);
    if (!bit) {
        *window = root.location;
        desc->bitmap_count++;
    }
    if (!out->windows)
        return;
    rw_desc_bitmap *last = &out->windows[desc->bitmap_count - 1];
    *last = (rw_desc_bitmap){window->offset, (uint16_t)(last->bitmap | (bit ? bit : 1)),
                             (int8_t)window->reg, root.type & 0x7f, window->is_slot};
}

static void lay_out_type(layout *out, rw_type type)
{
    bool is_ordinary = type < (rw_type)RW_ORDINARY_TYPE_COUNT;
    rw_location main_window = place_main_window(out->point, type), other_window = {0};
    if (is_ordinary)
        out->desc->main[type] = (rw_main_roots){
            main_window.offset, .entry_mask = type == out->entry_type ? UINT16_MAX : 0,
            .origin = (uint8_t)origin_of(main_window), .first_lane = out->lane_count};
    if (type > RW_TAGGED && type != RW_STACK_POINTER)
        out->desc->summary.flags |= RW_DESC_UNFILTERED;
    for (uint32_t i = 0; i < out->point->root_count; i++) {
        rw_root root = out->point->roots[i];
        if (root.type == type && !(is_ordinary && add_main_root(out, root, main_window)))
            add_other_root(out, root, &other_window);
    }
}

static void lay_out_roots(layout *out)
{
    uint32_t counts[RW_STACK_POINTER + 1] = {0};
    for (uint32_t i = 0; i < out->point->root_count; i++)
        counts[out->point->roots[i].type]++;
    for (rw_type type = RW_REF; type < (rw_type)RW_ORDINARY_TYPE_COUNT; type++)
        if (counts[type] > counts[out->entry_type])
            out->entry_type = type;
    for (rw_type type = RW_REF; type <= RW_STACK_POINTER; type++)
        if (counts[type])
            lay_out_type(out, type);
}

static void lay_out_derived(const layout *out)
{
    const rw_safepoint *point = out->point;
    out->desc->summary.derived_count = point->derived_count;
    for (uint32_t i = 0; i < point->derived_count; i++) {
        copy_location(&out->derived[i].location, point->derived[i].location);
        copy_location(&out->derived[i].base, point->derived[i].base);
        out->derived[i].base_type = rw_safepoint_root(point, point->derived[i].base)->type;
    }
}

rw_descriptor *rw_descriptor_make(rw_epoch_pool *pool, const rw_body *body,
                                  const rw_safepoint *safepoint, uint32_t *bitmap)
{
    rw_descriptor counted = {0};
    lay_out_roots(&(layout){safepoint, .desc = &counted});
    rw_descriptor *desc =
        rw_epoch_allocate(pool, sizeof *desc + safepoint->step->save_count * sizeof(rw_desc_save) +
                                    counted.bitmap_count * sizeof(rw_desc_bitmap) +
                                    safepoint->derived_count * sizeof(rw_desc_derived));
    if (!desc)
        return NULL;
    lay_out_step(desc, body, safepoint);
    layout out = {safepoint, desc, .windows = (rw_desc_bitmap *)rw_desc_bitmaps(desc)};
    out.derived = (rw_desc_derived *)(out.windows + counted.bitmap_count);
    lay_out_roots(&out);
    lay_out_derived(&out);
    lay_out_shortcuts(desc);
    *bitmap = out.bitmap;
    return desc;
}
