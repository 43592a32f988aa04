/* The verifier's set of addresses, with some facts about each. */
#pragma once

#include "base/hash.h"
#include "base/vector.h"

/* What the verifier knows of a slot that is a root. */
typedef struct rw_slot_facts {
    uintptr_t pointer; /* what a scan must report it with, or 0 */
    uint8_t type;      /* its rw_type */
    bool is_scanned;
} rw_slot_facts;

/* A zeroed set is empty. */
typedef struct rw_slot_set {
    rw_hash_table numbers; /* from an address to the index of its facts, plus 1 */
    rw_vector facts;
} rw_slot_set;

/* These two give facts that last until the next addition. The first gives NULL if the address is
 * not in the set. The second is for an address that is not, and gives NULL for lack of memory. */
rw_slot_facts *rw_slot_set_find(const rw_slot_set *set, uintptr_t address);
rw_slot_facts *rw_slot_set_add(rw_slot_set *set, const rw_allocator *allocator, uintptr_t address);

void rw_slot_set_clear(rw_slot_set *set, const rw_allocator *allocator);
