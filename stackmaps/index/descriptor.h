/* A shape is a frame's descriptor: how to step to the caller, and where the roots are.
 *
 * Roots come in two parts. The *main* roots are, for each ordinary type, the slots of one window,
 * which is a row of 16, and the callee-saved registers. A scan lists those with no branch. All
 * other roots are in further windows, each with a type of its own; a window of one can be a
 * register.
 *
 * The general callee-saved registers are numbered from 0 as *lanes*, in the order of their DWARF
 * numbers, so that a vector can hold where each of them is saved. */
#pragma once

#include "arch/arch.h"
#include "arch/kernels.h"
#include "base/epoch.h"
#include "stackmaps/map/types.h"

#include <rootwalk/map.h>

#define RW_LANE_REGISTERS ((uint32_t)RW_ARCH_CALLEE_SAVED)

static inline uint8_t rw_lane_of(rw_register reg)
{
    return (uint8_t)__builtin_popcount(RW_LANE_REGISTERS & ((1U << reg) - 1));
}

/* A summary's flags. Below these, 1 << type is set for each ordinary type that has main roots. */
enum {
    RW_DESC_LANE_ROOTS = 1 << 3,   /* some main roots are registers */
    RW_DESC_MORE_BITMAPS = 1 << 4, /* there are roots besides the main ones */
    RW_DESC_UNCHAINED = 1 << 5,    /* its frame pointer is no link in a chain */
    RW_DESC_SHARES_SLOTS = 1 << 6,
    RW_DESC_UNFILTERED = 1 << 7,      /* an rw_prefilter over its words may miss a root */
    RW_DESC_LOSES_REGISTERS = 1 << 8, /* it uses a register that it has not saved */
    RW_DESC_BASE_POINTER = 1 << 9,    /* a slot is given from RW_ARCH_BASE_POINTER */
    RW_DESC_UNBOUNDED = 1 << 10, /* a slot is given from some other register, or is very far up */
};

typedef uint32_t rw_summary_half __attribute__((vector_size(16)));

/* What is true of a frame, in a form that can be gathered for many frames in two instructions:
 * the first half by OR, and the second by addition. */
typedef union rw_summary {
    struct {
        uint64_t saved_registers; /* by index in a record */
        uint32_t used_registers;  /* those that hold its values, or from which any are given */
        uint16_t flags;
        /* Slots that are given from its base or stack pointer end at most so far above the base. */
        uint16_t words_above;
        uint32_t other_slots; /* its roots in slots, but for those that the site's bitmap marks */
        uint32_t register_roots, derived_count, unused;
    };
    rw_summary_half halves[2];
} rw_summary;

/* Notes that a slot ends so many bytes above the frame base. */
static inline void rw_summary_reach(rw_summary *summary, uint64_t above)
{
    uint64_t words = (above + sizeof(rw_word) - 1) / sizeof(rw_word);
    summary->words_above |= (uint16_t)words;
    if (words > UINT16_MAX)
        summary->flags |= RW_DESC_UNFILTERED | RW_DESC_UNBOUNDED;
}

/* How many frames a walk takes at once, at most. */
enum { RW_MOST_FRAMES = 96 };

/* What a main window is given from. A walk keeps all these addresses in one array, and has a
 * frame's at its own index plus the origin. */
typedef enum rw_origin {
    RW_FROM_SP = 0,
    RW_FROM_BASE = 1,
    RW_FROM_BASE_POINTER = RW_MOST_FRAMES + 1,
    RW_NO_ORIGIN,
} rw_origin;

/* A frame's main roots of one type. */
typedef struct rw_main_roots {
    int32_t offset; /* of the window */
    /* The window's bitmap is this, and the site's under the mask. Only one type uses the site's. */
    uint16_t bitmap, entry_mask;
    uint8_t origin;                 /* rw_origin */
    uint8_t first_lane, lane_count; /* their part of the shape's `root_lanes` */
    uint8_t unused;
} rw_main_roots;

/* How many of a type's root lanes a scan reads, whether or not there are so many. */
enum { RW_USUAL_LANES = 4 };

/* A further window. Its start is an rw_location, packed so that a huge frame's shape is smaller. */
typedef struct rw_desc_bitmap {
    int32_t offset;
    uint16_t bitmap;
    int8_t reg; /* extended with its sign, for the sake of RW_FRAME_BASE */
    uint8_t type : 7;
    bool is_slot : 1;
} rw_desc_bitmap;

static inline rw_location rw_desc_bitmap_start(const rw_desc_bitmap *window)
{
    return (rw_location){window->offset, (rw_register)window->reg, window->is_slot};
}

typedef struct rw_desc_derived {
    rw_location location, base;
    rw_type base_type;
} rw_desc_derived;

typedef struct rw_desc_save {
    int32_t offset; /* from the frame base */
    uint32_t index; /* of the register, in a record */
} rw_desc_save;

/* An offset that leads to a base which no frame can have. */
#define RW_NO_SHORTCUT (INT64_C(1) << 62)

/* Never changed once shared, but for `block` and `uses`, which walks do not read. Shapes are equal
 * if their bytes from `kept_registers` on are, so any padding is zero. */
typedef struct rw_descriptor {
    rw_block block;
    size_t uses;
    uint64_t kept_registers; /* those that still hold the caller's values */
    rw_summary summary;

    /* The step. */
    uint64_t depth; /* the frame's size; if that varies, as much of it as is named from the base */
    uint64_t slack; /* by how many words the frame may exceed `depth` */
    /* Two shortcuts to the frame base, each of which gives RW_NO_SHORTCUT where it does not apply:
     * from the stack or frame pointer, whichever is the base register; and, in a chain of frame
     * pointers, from the return slot. */
    int64_t from_pointer, from_chain;
    int32_t base_offset, return_offset;
    int32_t fp_offset; /* where it saves the frame pointer; if nowhere, `return_offset` */
    rw_register base_register;
    uint8_t key; /* the rw_key that signs its return address */

    rw_main_roots main[RW_ORDINARY_TYPE_COUNT];
    int32_t lane_saves[RW_ARCH_LANES]; /* where it saves each lane, or 0 */
    uint8_t root_lanes[RW_ARCH_LANES + RW_USUAL_LANES];

    uint8_t save_count;
    uint32_t bitmap_count;
    uint32_t base_registers;           /* of the frame and of slots, less the stack pointer */
    int32_t pointer_low, pointer_high; /* the slots given from the base pointer lie between these */
    /* Then the further windows, and the derived pointers. */
    rw_desc_save saves[] __attribute__((aligned(8)));
} rw_descriptor;

/* Stands for a site that has been removed. No frame fits it. */
extern const rw_descriptor rw_no_descriptor;

static inline const rw_desc_bitmap *rw_desc_bitmaps(const rw_descriptor *desc)
{
    return (const rw_desc_bitmap *)(desc->saves + desc->save_count);
}

static inline const rw_desc_derived *rw_desc_derived_of(const rw_descriptor *desc)
{
    return (const rw_desc_derived *)(rw_desc_bitmaps(desc) + desc->bitmap_count);
}

/* The shape of a valid safepoint, and the bitmap for its site. NULL for lack of memory. */
rw_descriptor *rw_descriptor_make(rw_epoch_pool *pool, const rw_body *body,
                                  const rw_safepoint *safepoint, uint32_t *bitmap);
