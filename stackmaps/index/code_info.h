/* What a runtime keeps of a registered body besides its sites: all that a scan does not read. */
#pragma once

#include "stackmaps/index/safepoint_entry.h"
#include "stackmaps/index/unwind_table.h"

#include <rootwalk/code.h>

/* A safepoint or a rule. An entry holds up to the next one's offset. */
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
        rw_globals *held;     /* the runtime's */
        uint64_t unloaded_in; /* see roots/profile/unloaded_code.h */
    };
    void *context; /* the host's */
    uint32_t range_count, entry_count, value_count, call_count;
    uint32_t method;
    uint32_t argument_size : 25;
    bool holds_no_references : 1; /* so its entries are rules */
    bool is_movable : 1, shares_slots : 1, has_packed_rules : 1;
    rw_key signs_return_address : 3;
    /* Then entries, values, calls, the name, packed rules, and the calls' names. */
    rw_code_range ranges[] __attribute__((aligned(8)));
};

/* NULL for lack of memory. */
rw_code *rw_code_info_create(rw_descriptor_set *descs, rw_epoch_pool *pool, uintptr_t start,
                             const rw_map *map);
/* Spares the block itself if it is on a list, by `block.next`. */
void rw_code_info_retire(rw_descriptor_set *descs, rw_epoch_pool *pool, rw_code *code);

size_t rw_code_cold_size(const rw_code *code);

/* For the safepoint whose call returns to `pc`. */
rw_code_entry rw_code_safepoint(const rw_code *code, uintptr_t pc);
const rw_value *rw_code_values(const rw_code *code);
rw_inlined rw_code_level(const rw_code *code, const rw_code_entry *safepoint, uint32_t level);
/* For any call that returns to `pc`, if the body holds no references; else 0. */
rw_safepoint_entry rw_code_rule(const rw_code *code, uintptr_t pc);
/* For the instruction that `address` lies in. False unless the rules describe every one. */
bool rw_code_unwind_row(const rw_code *code, uintptr_t address, rw_unwind_row *step);
