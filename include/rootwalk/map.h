/* A map says, for each safepoint of one code body, where the references are and how to step to
 * the caller. It holds no addresses, so it can be stored and used for the code wherever it lies.
 *
 *                  | stack arguments |  rw_body.argument_size
 *    frame base -> +-----------------+  the caller's stack pointer at the call
 *                  | return address  |  \
 *                  | saved registers |   rw_step.frame_size
 *                  | slots           |  /
 * stack pointer -> +-----------------+  at the safepoint, before the call pushes anything
 */
#ifndef ROOTWALK_MAP_H
#define ROOTWALK_MAP_H

#include <rootwalk/allocator.h>
#include <rootwalk/slot.h>
#include <rootwalk/status.h>

RW_BEGIN_DECLS

enum {
    RW_MAP_VERSION = 2,          /* the latest; a map is stored in the earliest that can hold it */
    RW_MAX_FRAME_SIZE = 1 << 24, /* bytes, for a frame and for its stack arguments */
    RW_MAX_BODY_SIZE = 1 << 30,  /* bytes from a body's start to its end */
    RW_MAX_SAFEPOINTS = 1 << 22, /* in one body; a runtime has no limit */
    RW_MAX_NAME = 65535,         /* bytes */
};

/* A DWARF register number, as <rootwalk/x86_64.h> and <rootwalk/aarch64.h> list them. */
typedef uint16_t rw_register;

/* Stands for the frame base where a slot's base register is expected. */
enum { RW_FRAME_BASE = 0xffff };

/* A register, with `offset` 0, or the slot at that register's value plus `offset`. */
typedef struct rw_location {
    int32_t offset;
    rw_register reg;
    bool is_slot;
} rw_location;

static inline rw_location rw_in_slot(rw_register base, int32_t offset)
{
    rw_location location = {offset, base, true};
    return location;
}

static inline rw_location rw_in_register(rw_register reg)
{
    rw_location location = {0, reg, false};
    return location;
}

/* The frame keeps its caller's value of `reg` at frame base + `offset`. */
typedef struct rw_save {
    rw_register reg;
    int32_t offset;
} rw_save;

/* How to get from a frame to its caller. After `push rbp; mov rbp, rsp; sub rsp, 32`, the frame
 * base is rbp + 16, the size is 48, the return address is at -8, and rbp is saved at -16. */
typedef struct rw_step {
    rw_register base_register; /* frame base = base_register + base_offset */
    int32_t base_offset;
    uint32_t frame_size;   /* frame base - stack pointer, exactly; or 0 if that varies (alloca) */
    int32_t return_offset; /* where the return address is, from the frame base */
    uint32_t save_count;
    const rw_save *saves; /* every saved register, the frame pointer included */
    uint64_t reserved[1];
} rw_step;

/* The step of a frame that has its return address and its caller's frame pointer at the top, with
 * the frame pointer at the latter: `push rbp; mov rbp, rsp`, or `stp x29, x30, [sp, -16]!; mov x29,
 * sp`. The frame base is then the frame pointer + 16. With no saves given, only the frame pointer
 * is saved. Otherwise the step borrows `saves`, which must list that too, at -16. */
rw_step rw_frame_pointer_step(uint32_t frame_size, const rw_save *saves, uint32_t save_count);

/* As a rule's `return_offset`: the return address is still, or again, in the link register. */
enum { RW_IN_LINK_REGISTER = 0 };

/* How a frame protects its return address. */
typedef enum rw_key {
    RW_NO_KEY = 0,
    RW_KEY_A = 1, /* signed with paciasp, on AArch64 */
    RW_KEY_B = 2, /* signed with pacibsp */
    /* Kept on a shadow stack, or signed in any other way. Such a frame cannot be watched or moved
     * with its stack, and its caller cannot be marked or rewritten. */
    RW_UNPATCHABLE = 4,
} rw_key;

/* Part of a body's code, in bytes from the body's start. */
typedef struct rw_code_range {
    uint32_t offset, size;
} rw_code_range;

typedef struct rw_body {
    const char *name;
    uint32_t size;          /* bytes from the start to the end of the code */
    rw_step step;           /* for the safepoints that have none of their own */
    uint32_t argument_size; /* bytes of stack arguments, in which the map may name slots */
    /* The body has no safepoints: it can be stepped through from any call, by its rules. */
    bool holds_no_references;
    /* For a body with gaps that other bodies may fill: its pieces, ascending. Otherwise 0. */
    uint32_t range_count;
    const rw_code_range *ranges;
    /* Its frames may be moved with their stack: they need no more than 64-byte alignment, and
     * whatever points into the stack is the base register of the step or of a root, or is named as
     * RW_STACK_POINTER. */
    bool is_movable;
    /* Its callers may keep values in any register that it does not save or name, as under LLVM's
     * preserve_mostcc. */
    bool preserves_registers;
    /* A callee may write references into its slots. rw_builder_object implies this. */
    bool shares_slots;
    uint32_t method; /* as in rw_inlined */
    rw_key signs_return_address;
    uint64_t reserved[4];
} rw_body;

typedef struct rw_root {
    rw_location location;
    rw_type type;
} rw_root;

/* The word at `location` moves by exactly as much as the root at `base` does. */
typedef struct rw_derived {
    rw_location location, base;
} rw_derived;

typedef enum rw_value_kind {
    RW_VALUE_CONSTANT = 0, /* `constant` */
    RW_VALUE_STORED = 1,   /* what is at `location`, which may be a float register */
    RW_VALUE_ADDRESS = 2,  /* the address of the slot at `location` */
    RW_VALUE_REMOVED = 3,  /* an RW_REF to the removed object whose number is `constant` */
} rw_value_kind;

/* An object that the compiler removed is given by one RW_ROLE_CLASS, a constant that the host will
 * know it by, and its fields. A safepoint's removed objects are numbered from 0. */
typedef enum rw_role {
    RW_ROLE_LOCAL = 0,
    RW_ROLE_MONITOR = 1,
    RW_ROLE_CLASS = 2,
    RW_ROLE_FIELD = 3
} rw_role;

/* Part of the program's state at a safepoint, such as a local for deoptimisation to restore. */
typedef struct rw_value {
    rw_value_kind kind;
    rw_type type; /* only a stored or removed value can be a reference, or a constant 0 */
    /* Bytes: at most 8, unless it is stored in a slot and is no reference. An address takes 8, and
     * a constant must fit, signed or not. */
    uint32_t size;
    rw_location location;
    rw_role role;
    uint32_t owner; /* the inline level of a local or monitor; else the removed object */
    uint32_t index; /* which local or field it is; monitors go in the order that they were taken */
    uint64_t constant;
} rw_value;

/* A function that is active at a safepoint. Level 0 is the body; the others were inlined. */
typedef struct rw_inlined {
    const char *name;
    uint32_t method;   /* the host's number for the function */
    uint32_t position; /* in that function */
} rw_inlined;

/* A safepoint read back from a map. Slots are given from RW_FRAME_BASE wherever the step fixes
 * their distance from it. Roots and derived pointers are free of repeats, and sorted: registers
 * before slots, then by register, then by offset. Values are sorted too: those of levels before
 * those of objects, then by owner, role and index. */
typedef struct rw_safepoint {
    uint32_t offset, position;
    const rw_step *step;
    uint32_t root_count, derived_count, value_count;
    uint32_t inlined_count; /* its levels, less level 0 */
    const rw_root *roots;
    const rw_derived *derived;
    const rw_value *values;
    uint64_t reserved[4];
} rw_safepoint;

/* `step` holds for the instructions from `offset` up to the next rule, before each of them runs.
 * Before the first rule, the body's step does. Unlike a safepoint's, it may describe a frame that
 * is half built or gone, with the stack pointer as its base and RW_IN_LINK_REGISTER.
 *
 * A rule at offset 0 promises that the rules are true at every instruction, so that a sample can
 * begin anywhere in the body. Of their saves, a sample reads only the frame pointer's. Without
 * that rule they need be true only at calls, and only in a body that holds no references. */
typedef struct rw_rule {
    uint32_t offset;
    const rw_step *step;
} rw_rule;

/* Always valid and never changed, so any number of threads may read one. */
typedef struct rw_map rw_map;

/* Accepts NULL. */
void rw_map_destroy(rw_map *map);

/* What these return lasts as long as the map. Safepoints and rules ascend by offset.
 * An index or level that is out of range gives zeros. */
const rw_body *rw_map_body(const rw_map *map);
uint32_t rw_map_safepoint_count(const rw_map *map);
rw_safepoint rw_map_safepoint(const rw_map *map, uint32_t index);
rw_inlined rw_map_inlined(const rw_map *map, uint32_t safepoint, uint32_t level);
uint32_t rw_map_rule_count(const rw_map *map);
rw_rule rw_map_rule(const rw_map *map, uint32_t index);

/* Returns the size of the stored form, and writes it to `bytes` if it fits in `capacity`. */
size_t rw_map_encode(const rw_map *map, uint8_t *bytes, size_t capacity);

/* Validates and copies a stored map, which must fill `size` exactly. Safe on any bytes.
 * Fails with RW_ERR_CORRUPT, RW_ERR_VERSION, RW_ERR_MAP, RW_ERR_LIMIT or RW_ERR_MEMORY. */
rw_status rw_map_load(const rw_allocator *allocator, const uint8_t *bytes, size_t size,
                      rw_map **map, rw_error *error);

RW_END_DECLS

#endif
