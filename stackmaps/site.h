/* A safepoint as a walk reads it. Its site is one word:
 *
 *     63        48 47                 0
 *    +------------+--------------------+
 *    | slot bitmap| address of a shape |
 *    +------------+--------------------+
 *
 * The bitmap covers the window: 16 words from the stack pointer up, or in a larger frame from its
 * lowest plain slot. It is what varies most between safepoints. All else is in the shape, and a
 * runtime stores equal shapes once. */
#ifndef STACKMAPS_SITE_H
#define STACKMAPS_SITE_H

#include "arch/expand.h"
#include "stackmaps/memory.h"
#include "stackmaps/pool.h"

#include <rootwalk/map.h>

/* 0 is no site. */
typedef uint64_t rw_site;

enum { RW_ADDRESS_BITS = 48 };

/* A frame is common if it has one of the first two flags: its slots lie in it and are its own, and
 * it uses only callee-saved registers, having saved them. Its size may vary only if it is chained.
 * Only the plain walk takes others. */
enum {
    RW_SHAPE_CHAIN = 1,  /* the frame pointer points at the caller's, then the return address */
    RW_SHAPE_BY_SP = 2,  /* the base is given from the stack pointer */
    RW_SHAPE_EXTRAS = 4, /* there is more to it than its window and its chain */
    RW_SHAPE_SHARES_SLOTS = 8,
    RW_SHAPE_SPRAWLS = 16,  /* some of what `probe` would cover is outside the window */
    RW_SHAPE_KEY_UNIT = 32, /* times the rw_key that signs its return address */
};

/* A tally counts a common frame's extras, with 16 bits for each of these, so that tallies add. */
typedef enum rw_tallied {
    RW_TALLY_REGISTERS,
    RW_TALLY_SLOTS,
    RW_TALLY_DERIVED,
    RW_TALLY_UNPROBED, /* 1, with the others 0, if a probe cannot rule them out */
} rw_tallied;

static inline uint64_t rw_tally_count(uint64_t tally, rw_tallied what)
{
    return (uint16_t)(tally >> 16 * what);
}

typedef struct rw_window {
    int32_t offset;
    uint32_t bitmap;
} rw_window;

typedef struct rw_rare_derived {
    rw_location location, base;
    rw_type base_type;
} rw_rare_derived;

/* Never changed once shared, but for `block` and `uses`, which walks do not read. */
typedef struct rw_shape {
    rw_block block;
    size_t uses;
    /* Shapes are equal if their bytes from here on are, so there is no padding. */
    uint64_t to_fp; /* at least, from the stack pointer, if common and chained; else RW_NO_CHAIN */
    int32_t base_offset, return_offset;
    uint32_t depth; /* the frame's size; if that varies, as much of it as is named from the base */
    int32_t window; /* from `slot_register` */
    rw_register base_register, slot_register;
    uint32_t root_registers;  /* plain roots */
    uint64_t slack;           /* by how much the frame may exceed `depth` */
    uint64_t saved_registers; /* by index in a record */
    uint64_t kept_registers;  /* those that still hold the caller's values */
    uint32_t held_registers;  /* roots of any type, and derived pointers */
    uint32_t base_registers;  /* of the frame and of slots, less the stack pointer */
    /* Where the slots that are named from the stack pointer end; or RW_ANYWHERE if a slot is
     * neither such nor within `depth` of the base. Unless this is 0, the plain walk checks each
     * slot. */
    uint64_t reach;
    uint64_t tally;
    uint16_t probe; /* a bitmap of the window: the saves, the tagged slots, and the bases */
    uint8_t save_count, flags;
    uint32_t window_count, rare_count, derived_count;
    /* The offsets of the saves, by index; then further windows, rare roots, derived pointers. */
    int32_t saves[];
} rw_shape;

#define RW_NO_CHAIN (UINT64_C(1) << 62)
#define RW_ANYWHERE UINT64_MAX

/* It is not common. */
extern const rw_shape rw_no_shape;

static inline const rw_shape *rw_site_shape(rw_site site)
{
    return (const rw_shape *)(site & ((UINT64_C(1) << RW_ADDRESS_BITS) - 1));
}

static inline rw_site rw_site_of(const rw_shape *shape, uint32_t bitmap)
{
    return (rw_site)bitmap << RW_ADDRESS_BITS | (rw_site)shape;
}

static inline uint32_t rw_site_bitmap(rw_site site)
{
    return (uint32_t)(site >> RW_ADDRESS_BITS);
}

static inline const rw_window *rw_shape_windows(const rw_shape *shape)
{
    return (const rw_window *)(shape->saves + shape->save_count);
}

static inline const rw_root *rw_shape_rare(const rw_shape *shape)
{
    return (const rw_root *)(rw_shape_windows(shape) + shape->window_count);
}

static inline const rw_rare_derived *rw_shape_derived(const rw_shape *shape)
{
    return (const rw_rare_derived *)(rw_shape_rare(shape) + shape->rare_count);
}

/* The shapes in use, hashed. Zeros make an empty set. It needs the writers' lock. */
typedef struct rw_shapes {
    struct rw_buckets *buckets;
    size_t count;
} rw_shapes;

/* The site of a valid safepoint, counted as one use of its shape; or 0 for lack of memory. */
rw_site rw_site_make(rw_shapes *shapes, rw_pool *pool, const rw_body *body,
                     const rw_safepoint *safepoint);
/* Counts one more use, or one less. Dropping accepts 0. */
rw_site rw_site_keep(rw_site site);
void rw_site_drop(rw_shapes *shapes, rw_pool *pool, rw_site site);

#endif
