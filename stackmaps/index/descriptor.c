/* Compiles a map's safepoint into a frame descriptor. */
#include "stackmaps/index/descriptor.h"

#include "base/bits.h"
#include "stackmaps/map/map.h"
#include "stackmaps/map/types.h"

enum { WORD = sizeof(rw_word) };

const rw_descriptor rw_no_descriptor = {.from_pointer = RW_NO_SHORTCUT,
                                        .from_chain = RW_NO_SHORTCUT};

/* The roots are laid out twice: first into a bare header, to count the further slot bitmaps, and
 * then into a descriptor of the right size. */
typedef struct layout {
    const rw_safepoint *point;
    rw_descriptor *desc;
    uint32_t bitmap;    /* for the safepoint entry */
    rw_type entry_type; /* the commonest ordinary type, whose slots that bitmap marks */
    uint8_t lane_count;
    rw_desc_bitmap *further; /* NULL when counting */
} layout;

/* Copies field by field, so that the padding stays zero. */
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

/* Gives RW_NO_ORIGIN for a register, and for a slot that is addressed from any other register. */
static rw_origin origin_of(rw_location location)
{
    if (!location.is_slot)
        return RW_NO_ORIGIN;
    return location.reg == RW_ARCH_SP             ? RW_FROM_SP
           : location.reg == RW_FRAME_BASE        ? RW_FROM_BASE
           : location.reg == RW_ARCH_BASE_POINTER ? RW_FROM_BASE_POINTER
                                                  : RW_NO_ORIGIN;
}

static void record_location(rw_descriptor *desc, rw_location location)
{
    if (!location.is_slot)
        desc->summary.used_registers |= 1U << location.reg;
    else if (location.reg != RW_ARCH_SP && location.reg != RW_FRAME_BASE)
        desc->base_registers |= 1U << location.reg;
    else if (location.reg == RW_FRAME_BASE && location.offset < -(int64_t)desc->depth)
        desc->depth = (uint64_t) - (location.offset & -WORD);
}

/* Records how far the slot reaches. The stack pointer is at least `depth` below the CFA, so `depth`
 * must have its final value. */
static void record_reach(rw_descriptor *desc, rw_location location)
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
                          void (*record)(rw_descriptor *desc, rw_location location))
{
    for (uint32_t i = 0; i < point->root_count; i++)
        record(desc, point->roots[i].location);
    for (uint32_t i = 0; i < point->derived_count; i++)
        record(desc, point->derived[i].location);
}

static void lay_out_unwind_rule(rw_descriptor *desc, const rw_body *body, const rw_safepoint *point)
{
    const rw_step *step = point->step;
    desc->base_register = step->base_register;
    desc->base_offset = step->base_offset;
    desc->return_offset = step->return_offset;
    desc->key = (uint8_t)body->signs_return_address;
    desc->depth = step->frame_size;
    desc->slack = step->frame_size ? 0 : RW_NO_SHORTCUT / 2 / WORD;
    record_location(desc, rw_in_slot(step->base_register, 0));
    record_location(desc, rw_in_slot(RW_FRAME_BASE, step->return_offset));
    for (uint32_t i = 0; i < step->save_count; i++) {
        rw_save save = step->saves[i];
        uint32_t index = (uint32_t)rw_register_index(save.reg);
        desc->saves[desc->save_count++] = (rw_desc_save){save.offset, index};
        desc->summary.saved_registers |= rw_bit(index);
        if (is_lane(save.reg))
            desc->lane_saves[rw_lane_of(save.reg)] = save.offset;
        record_location(desc, rw_in_slot(RW_FRAME_BASE, save.offset));
    }
    int32_t fp_offset = desc->lane_saves[rw_lane_of(RW_ARCH_FP)];
    desc->fp_offset = fp_offset ? fp_offset : step->return_offset;

    each_location(desc, point, record_location);
    each_location(desc, point, record_reach);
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
    bool is_chained = is_by_fp && desc->fp_offset == RW_ARCH_FP_TO_CALLER_FP - desc->base_offset &&
                      desc->return_offset == RW_ARCH_FP_TO_RETURN - desc->base_offset;
    desc->from_pointer =
        is_by_fp || desc->base_register == RW_ARCH_SP ? desc->base_offset : RW_NO_SHORTCUT;
    desc->from_chain = is_chained ? -desc->return_offset : RW_NO_SHORTCUT;
    if (!is_chained)
        desc->summary.flags |= RW_DESC_UNCHAINED;
}

/* The root's bit in a slot bitmap that starts at `first`, or 0 if the bitmap does not cover it. */
static uint32_t bit_in(rw_location first, rw_root root)
{
    uint32_t index = ((uint32_t)root.location.offset - (uint32_t)first.offset) /
                     (uint32_t)rw_type_size(root.type);
    bool is_in_row = first.is_slot && root.location.is_slot && root.location.reg == first.reg;
    return is_in_row && index < RW_BITMAP_SLOTS ? 1U << index : 0;
}

/* Where the main slot bitmap of `type` starts. If all the slots of the type are close to the stack
 * pointer it starts there, so that the frame's safepoints can share a descriptor. Otherwise it
 * starts at the first slot of the type. */
static rw_location main_bitmap_start(const rw_safepoint *point, rw_type type)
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

/* Adds the root to the main ones if it can be one, and returns whether it could. */
static bool add_main_root(layout *out, rw_root root, rw_location start)
{
    rw_descriptor *desc = out->desc;
    rw_main_roots *main = &desc->main[root.type];
    uint32_t bit = bit_in(start, root);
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

/* Adds the root to the latest further bitmap of its type, which begins at `*start`, or else begins
 * a new bitmap. Roots ascend, so no earlier bitmap can cover it. */
static void add_other_root(const layout *out, rw_root root, rw_location *start)
{
    rw_descriptor *desc = out->desc;
    desc->summary.flags |= RW_DESC_MORE_BITMAPS;
    if (root.type != RW_STACK_POINTER)
        ++*(root.location.is_slot ? &desc->summary.other_slots : &desc->summary.register_roots);
    uint32_t bit = bit_in(*start, root);
    if (!bit) {
        *start = root.location;
        desc->bitmap_count++;
    }
    if (!out->further)
        return;
    rw_desc_bitmap *last = &out->further[desc->bitmap_count - 1];
    *last = (rw_desc_bitmap){start->offset, (uint16_t)(last->bitmap | (bit ? bit : 1)),
                             (int8_t)start->reg, root.type & 0x7f, start->is_slot};
}

static void lay_out_type(layout *out, rw_type type)
{
    bool is_ordinary = type < (rw_type)RW_ORDINARY_TYPE_COUNT;
    rw_location main_start = main_bitmap_start(out->point, type), other_start = {0};
    if (is_ordinary)
        out->desc->main[type] = (rw_main_roots){
            main_start.offset, .entry_mask = type == out->entry_type ? UINT16_MAX : 0,
            .origin = (uint8_t)origin_of(main_start), .first_lane = out->lane_count};
    if (type > RW_TAGGED && type != RW_STACK_POINTER)
        out->desc->summary.flags |= RW_DESC_UNFILTERED;
    for (uint32_t i = 0; i < out->point->root_count; i++) {
        rw_root root = out->point->roots[i];
        if (root.type == type && !(is_ordinary && add_main_root(out, root, main_start)))
            add_other_root(out, root, &other_start);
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

static void lay_out_derived(rw_descriptor *desc, const rw_safepoint *point)
{
    rw_desc_derived *derived = (rw_desc_derived *)rw_desc_derived_of(desc);
    desc->summary.derived_count = point->derived_count;
    for (uint32_t i = 0; i < point->derived_count; i++) {
        copy_location(&derived[i].location, point->derived[i].location);
        copy_location(&derived[i].base, point->derived[i].base);
        derived[i].base_type = rw_safepoint_root(point, point->derived[i].base)->type;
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
    lay_out_unwind_rule(desc, body, safepoint);
    layout out = {safepoint, desc, .further = (rw_desc_bitmap *)rw_desc_bitmaps(desc)};
    lay_out_roots(&out);
    lay_out_derived(desc, safepoint);
    lay_out_shortcuts(desc);
    *bitmap = out.bitmap;
    return desc;
}
