/* Bytecode liveness analysis, for interpreters whose slots carry no tags. From what each
 * instruction reads and writes, it computes the interpreter's stack maps: for each bytecode
 * position, bitmaps of the slots that hold live references. A slot may hold different types at
 * different positions. Give the result to an rw_span. */
#ifndef ROOTWALK_LIVENESS_H
#define ROOTWALK_LIVENESS_H

#include <rootwalk/allocator.h>
#include <rootwalk/slot.h>
#include <rootwalk/status.h>

RW_BEGIN_DECLS

enum {
    RW_MAX_BYTECODE_LENGTH = 1 << 24,
    RW_MAX_BYTECODE_SLOTS = 1 << 21,
    /* The total size of one function's distinct bitmaps. Each bitmap covers the slots from 0 to its
     * highest root. */
    RW_MAX_LIVENESS_BYTES = 1 << 26,
    /* The work of analysing one function. One step carries the live slots of one type, within one
     * group of 64 slots, along one edge between instructions. A loop repeats its steps about once
     * for each level of nesting, and at most 64 times. Slots that never hold a reference take no
     * steps, unless `tracks_all_slots` is set. */
    RW_MAX_LIVENESS_STEPS = 1 << 26,
};

/* The instruction that rw_bytecode's `describe` is describing, by the six calls below. All of an
 * instruction's reads happen before all its writes, and if it writes a slot twice, the later write
 * counts. A mistake in these calls makes rw_liveness_compute fail. */
typedef struct rw_instruction rw_instruction;

/* The instruction reads `slot`, perhaps after a collection. So the slot is live at this
 * position. */
void rw_instruction_use(rw_instruction *instruction, uint32_t slot);

/* The instruction reads `slot` before any collection, as a call reads its arguments. So the slot is
 * live at this position only if its value is needed again. */
void rw_instruction_consume(rw_instruction *instruction, uint32_t slot);

/* The instruction writes `slot`, after any collection. `type` is RW_REF, RW_TAGGED, RW_NARROW,
 * RW_INT or RW_FLOAT. */
void rw_instruction_define(rw_instruction *instruction, uint32_t slot, rw_type type);

/* The instruction uses `from`, and defines `to` with whatever type `from` has. */
void rw_instruction_copy(rw_instruction *instruction, uint32_t to, uint32_t from);

/* Control may go on at `position`. Falling through to the next instruction must be named too. */
void rw_instruction_successor(rw_instruction *instruction, uint32_t position);

/* Control may go on at `position` with none of the instruction's writes done, as when it throws. */
void rw_instruction_handler(rw_instruction *instruction, uint32_t position);

/* One function, as rw_liveness_compute sees it. */
typedef struct rw_bytecode {
    const char *name;
    uint32_t length; /* every position is below this, in any unit; execution starts at 0 */
    uint32_t slot_count;
    /* On entry, the first `argument_count` slots hold values of the types in `arguments`. */
    uint32_t argument_count;
    const rw_type *arguments;
    /* Describes the instruction at `position`. Called once for each position that can be
     * reached. */
    void (*describe)(const void *context, uint32_t position, rw_instruction *instruction);
    const void *context;
    bool tracks_all_slots; /* for a debugger: also find the live slots that are not references */
    uint64_t reserved[4];
} rw_bytecode;

/* The result of the analysis. It never changes, so any number of threads may read it. */
typedef struct rw_liveness rw_liveness;

/* Analyses a function. The caller destroys the result, which keeps nothing of `bytecode`.
 *
 * Fails with RW_ERR_BYTECODE if a slot, position or type is out of range, or if a live slot holds a
 * reference on one path and another type, or nothing, on another path. For that test each root type
 * is distinct, while RW_INT, RW_FLOAT and an unwritten slot mix freely. Also fails with
 * RW_ERR_USAGE if `describe` or `arguments` is missing, with RW_ERR_LIMIT, or with
 * RW_ERR_MEMORY. */
rw_status rw_liveness_compute(const rw_allocator *allocator, const rw_bytecode *bytecode,
                              rw_liveness **liveness, rw_error *error);

/* Accepts NULL. */
void rw_liveness_destroy(rw_liveness *liveness);

/* In rw_live_slots, the index of the bitmap of live slots that are not references. Only an analysis
 * with `tracks_all_slots` fills it. */
enum { RW_NO_REFERENCE = 3 };

/* The live slots at one position. Slot i is a root of type t, which is RW_REF, RW_TAGGED or
 * RW_NARROW, if bit i % 64 of bitmaps[t][i / 64] is set. A bitmap is NULL if it would be empty, and
 * otherwise has `word_count` words. */
typedef struct rw_live_slots {
    uint32_t word_count;
    bool tracks_all_slots;
    const uint64_t *bitmaps[RW_NO_REFERENCE + 1];
} rw_live_slots;

/* Looks up, in constant time, the live slots of a frame that is stopped in the instruction at
 * `position`. The bitmaps last as long as `liveness`. Returns false if no reachable instruction
 * starts at `position`. */
bool rw_liveness_at(const rw_liveness *liveness, uint32_t position, rw_live_slots *live);

RW_END_DECLS

#endif
