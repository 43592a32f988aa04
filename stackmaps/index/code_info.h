/* What a runtime keeps of a registered body besides its safepoint entries: its name, ranges,
 * bytecode positions, deoptimisation values, inlined calls and unwind rules. A scan of frames that
 * have safepoints reads none of this. */
#pragma once

#include "stackmaps/index/safepoint_entry.h"
#include "stackmaps/index/unwind_table.h"

#include <rootwalk/code.h>

/* Describes the code from `offset` up to the next entry's offset. In a body that holds no
 * references, an entry is an unwind rule and has `rule`. In any other it is a safepoint, and has
 * the rest. */
typedef struct rw_code_entry {
    uint32_t offset;
    uint32_t position;
    union {
        struct {
            uint32_t first_value, value_count;
            uint32_t first_call, call_count;
        };
        rw_safepoint_entry rule;
    };
} rw_code_entry;

struct rw_code {
    rw_block block;
    uintptr_t start;
    union {
        rw_globals *held;     /* the references that the code holds; the runtime manages them */
        uint64_t unloaded_in; /* see roots/profile/unloaded_code.h */
    };
    void *context; /* the host's */
    uint32_t range_count, entry_count, value_count, call_count;
    uint32_t method;
    uint32_t argument_size : 25;
    bool holds_no_references : 1; /* if set, the entries are unwind rules */
    bool is_movable : 1, shares_slots : 1, has_packed_rules : 1;
    rw_key signs_return_address : 3;
    /* After the ranges come the entries, the values, the inlined calls, the body's name, the packed
     * unwind rows, and the names of the inlined calls. */
    rw_code_range ranges[] __attribute__((aligned(8)));
};

/* Copies what is needed of `map`, for code at `start`. Returns NULL for lack of memory. */
rw_code *rw_code_info_create(rw_descriptor_set *descs, rw_epoch_pool *pool, uintptr_t start,
                             const rw_map *map);
/* Drops the body's uses of descriptors, and retires its block. If `block.next` is set, the block is
 * on the profiler's list of unloaded code, and is left for the profiler to retire. */
void rw_code_info_retire(rw_descriptor_set *descs, rw_epoch_pool *pool, rw_code *code);

/* The bytes that follow the ranges, which rw_code_memory counts as cold. */
size_t rw_code_cold_size(const rw_code *code);

/* The entry for the safepoint whose call returns to `pc`. */
rw_code_entry rw_code_safepoint(const rw_code *code, uintptr_t pc);
const rw_value *rw_code_values(const rw_code *code);
rw_inlined rw_code_level(const rw_code *code, const rw_code_entry *safepoint, uint32_t level);
/* The safepoint entry for any call that returns to `pc`, if the body holds no references; else
 * 0. */
rw_safepoint_entry rw_code_rule(const rw_code *code, uintptr_t pc);
/* Finds the row for the instruction that contains `address`. Returns false unless the body's unwind
 * rules describe every instruction. */
bool rw_code_unwind_row(const rw_code *code, uintptr_t address, rw_unwind_row *row);
