/* The index of registered code. In constant time, it maps any address to its body, and a return
 * address to its safepoint entry. Each *chunk* of 16 MiB that has ever held code has a table of
 * pages, and the tables are hashed by their chunk. Tables last as long as the index.
 *
 * Look-ups take no lock, and must run between rw_epoch_enter and rw_epoch_leave. The entry or body
 * that they find stays valid for as long as the body is registered. The caller serialises all
 * changes. */
#pragma once

#include "stackmaps/index/code_info.h"
#include "stackmaps/index/page.h"

enum { RW_TABLE_BITS = 12, RW_CHUNK_BITS = RW_PAGE_BITS + RW_TABLE_BITS, RW_TABLE_BUCKETS = 256 };
enum { RW_ADDRESS_BITS = 48 }; /* in an address of code */

typedef _Atomic(rw_page *) rw_link;

typedef struct rw_table {
    rw_block block;   /* `next` is the previous table of the same bucket */
    uintptr_t chunk;  /* any address in the chunk, shifted right by RW_CHUNK_BITS */
    uintptr_t origin; /* the lowest return address that belongs to the chunk: its start plus 1 */
    rw_link links[1 << RW_TABLE_BITS];
} rw_table;

/* The addresses from `lowest` up to `highest`. A span is empty if `highest` is 0. */
typedef struct rw_code_span {
    _Atomic(uintptr_t) lowest, highest;
} rw_code_span;

/* An index is empty when it is all zeros except for the pool's allocator. */
typedef struct rw_index {
    rw_epoch_pool pool;
    rw_descriptor_set descs;
    size_t cold_bytes;
    /* All code that was ever registered lies in these spans. There are two, because a program's own
     * code and its JIT's are far apart. A walk uses them only to guess which words are return
     * addresses. */
    rw_code_span spans[2];
    size_t table_count;
    atomic_size_t page_count;
    _Atomic(rw_table *) only_table; /* NULL unless there is just one */
    _Atomic(rw_table *) buckets[RW_TABLE_BUCKETS];
} rw_index;

/* The table that covers `address`, or NULL. */
static inline rw_table *rw_index_table(const rw_index *index, uintptr_t address)
{
    uintptr_t chunk = address >> RW_CHUNK_BITS;
    rw_table *table =
        atomic_load_explicit(&index->buckets[chunk % RW_TABLE_BUCKETS], memory_order_acquire);
    while (table && __builtin_expect(table->chunk != chunk, 0))
        table = (rw_table *)table->block.next;
    return table;
}

static inline rw_link *rw_table_link(rw_table *table, uintptr_t address)
{
    return &table->links[(address >> RW_PAGE_BITS) % (1 << RW_TABLE_BITS)];
}

static inline const rw_page *rw_table_page(const rw_table *table, size_t index)
{
    return atomic_load_explicit(&table->links[index], memory_order_acquire);
}

static inline const rw_page *rw_index_page(const rw_index *index, uintptr_t address)
{
    const rw_table *table = rw_index_table(index, address);
    return table ? rw_table_page(table, (address >> RW_PAGE_BITS) % (1 << RW_TABLE_BITS)) : NULL;
}

/* The entry of the safepoint whose call returns to `pc`, or 0. */
static inline rw_safepoint_entry rw_index_safepoint(const rw_index *index, uintptr_t pc)
{
    const rw_page *page = rw_index_page(index, pc - 1);
    return page ? rw_page_safepoint(rw_page_find(page, pc - 1)) : 0;
}

/* The body that contains `address`, or NULL. */
rw_code *rw_index_code(const rw_index *index, uintptr_t address);

/* Registers `map` for the code at `start`. No reader sees any of it if this fails. `code` may be
 * NULL. */
rw_status rw_index_add(rw_index *index, uintptr_t start, const rw_map *map, rw_code **code,
                       rw_error *error);
void rw_index_remove(rw_index *index, rw_code *code);
/* Removes every body, and frees the tables. There must be no readers. */
void rw_index_clear(rw_index *index);
