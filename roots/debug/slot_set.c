/* A set of addresses, as a hash table over a vector. */
#include "roots/debug/slot_set.h"

rw_slot_facts *rw_slot_set_find(const rw_slot_set *set, uintptr_t address)
{
    const rw_hash_entry *entry = rw_hash_find(&set->numbers, address, NULL);
    return entry ? (rw_slot_facts *)set->facts.items + entry->value - 1 : NULL;
}

rw_slot_facts *rw_slot_set_add(rw_slot_set *set, const rw_allocator *allocator, uintptr_t address)
{
    bool is_added = rw_vector_append(&set->facts, allocator, NULL, 1, sizeof(rw_slot_facts)) &&
                    rw_hash_add(&set->numbers, allocator, address, set->facts.count);
    return is_added ? (rw_slot_facts *)set->facts.items + set->facts.count - 1 : NULL;
}

void rw_slot_set_clear(rw_slot_set *set, const rw_allocator *allocator)
{
    rw_hash_clear(&set->numbers, allocator);
    rw_vector_free(&set->facts, allocator, sizeof(rw_slot_facts));
}
