/* For interpreters whose slots carry no tags: which slots hold live references at each bytecode
 * position. A slot may hold different types at different positions. */
#ifndef ROOTWALK_LIVENESS_H
#define ROOTWALK_LIVENESS_H

#include <rootwalk/allocator.h>
#include <rootwalk/slot.h>
#include <rootwalk/status.h>

RW_BEGIN_DECLS

enum {
    RW_MAX_BYTECODE_LENGTH = 1 << 24,
    RW_MAX_BYTECODE_SLOTS = 1 << 21,
    /* Of one function's distinct bitmaps, each of which runs from slot 0 to its highest root. */
    RW_MAX_LIVENESS_BYTES = 1 << 26,
    /* A step carries the live slots of one type, among 64 neighbours, along one edge between
     * instructions. Loops repeat a step about once for each level of nesting, and at most 64
     * times. Slots that never hold a reference take no steps, unless `tracks_all_slots`. */
    RW_MAX_LIVENESS_STEPS = 1 << 26,
};

/* The instruction being described. All its reads happen before all its writes, and of two writes
 * to one slot the later counts. A mistake in these calls fails rw_liveness_compute. */
typedef struct rw_instruction rw_instruction;

/* Reads `slot`, perhaps after a collection: the slot is in this position's bitmap. */
void rw_instruction_use(rw_instruction *instruction, uint32_t slot);
/* Reads `slot` before any collection, as a call does its arguments: the slot is in this
 * position's bitmap only if its value is needed again. */
void rw_instruction_consume(rw_instruction *instruction, uint32_t slot);
/* Writes `slot`, after any collection, with an ordinary reference, RW_INT or RW_FLOAT. */
void rw_instruction_define(rw_instruction *instruction, uint32_t slot, rw_type type);
/* Uses `from` and defines `to` with whatever type `from` has. */
void rw_instruction_copy(rw_instruction *instruction, uint32_t to, uint32_t from);
/* May go on at `position`. Falling through to the next instruction must be named too. */
void rw_instruction_successor(rw_instruction *instruction, uint32_t position);
/* May go on at `position` with none of its writes done, as when it throws. */
void rw_instruction_handler(rw_instruction *instruction, uint32_t position);

typedef struct rw_bytecode {
    const char *name;
    uint32_t length; /* positions lie below this, in any unit; execution starts at 0 */
    uint32_t slot_count;
    uint32_t argument_count; /* the first slots, which hold these types at the start */
    const rw_type *arguments;
    /* Called once for each position that can be reached. */
    void (*describe)(const void *context, uint32_t position, rw_instruction *instruction);
    const void *context;
    bool tracks_all_slots; /* for a debugger: also find the live slots that are no references */
    uint64_t reserved[4];
} rw_bytecode;

/* Never changed, so any number of threads may read one. */
typedef struct rw_liveness rw_liveness;

/* Keeps nothing of `bytecode`. Fails with RW_ERR_BYTECODE if a slot, position or type is out of
 * range, or if a live slot holds a reference on one path and something else, or nothing, on
 * another. Each root type differs from the others; RW_INT, RW_FLOAT and nothing mix freely.
 * Also RW_ERR_USAGE if `describe` or `arguments` is missing, RW_ERR_LIMIT and RW_ERR_MEMORY. */
rw_status rw_liveness_compute(const rw_allocator *allocator, const rw_bytecode *bytecode,
                              rw_liveness **liveness, rw_error *error);

/* Accepts NULL. */
void rw_liveness_destroy(rw_liveness *liveness);

/* The bitmap after those of the ordinary types: the one that `tracks_all_slots` fills. */
enum { RW_NO_REFERENCE = 3 };

/* Slot i is a root of type t if bit i % 64 of bitmaps[t][i / 64] is set. A bitmap is NULL if it
 * would be empty, and otherwise has `word_count` words. */
typedef struct rw_live_slots {
    uint32_t word_count;
    bool tracks_all_slots;
    const uint64_t *bitmaps[RW_NO_REFERENCE + 1];
} rw_live_slots;

/* The roots of a frame that is stopped in the instruction at `position`, in constant time.
 * The bitmaps last as long as `liveness`. Returns false if no reachable instruction starts
 * there. */
bool rw_liveness_at(const rw_liveness *liveness, uint32_t position, rw_live_slots *live);

RW_END_DECLS

#endif
