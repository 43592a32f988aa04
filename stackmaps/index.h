/* From any address to its body, and from a return address to its site, in constant time: three
 * levels of tables lead to the page.
 *
 * Look-ups run between rw_pool_enter and rw_pool_leave, and take no lock. A site or body stays
 * valid after that for as long as the body is registered. The caller serialises all changes.
 * Tables, one for each 16 MiB that has held code, last as long as the index. */
#ifndef STACKMAPS_INDEX_H
#define STACKMAPS_INDEX_H

#include "stackmaps/body.h"
#include "stackmaps/page.h"

enum { RW_TABLE_BITS = 12, RW_TABLE_LEVELS = 3 };

/* A link leads to a table or, in the last level, to a page. */
typedef _Atomic(rw_block *) rw_link;

typedef struct rw_table {
    rw_block block;
    rw_link links[1 << RW_TABLE_BITS];
} rw_table;

/* Zeros and the pool's allocator make an empty one. */
typedef struct rw_index {
    rw_pool pool;
    rw_shapes shapes;
    size_t cold_bytes;
    rw_table top;
} rw_index;

static inline size_t rw_table_slot(uintptr_t address, int level)
{
    return (address >> (RW_PAGE_BITS + level * RW_TABLE_BITS)) % (1 << RW_TABLE_BITS);
}

static inline rw_block *rw_table_follow(const rw_table *table, uintptr_t address, int level)
{
    return table ? atomic_load_explicit(&table->links[rw_table_slot(address, level)],
                                        memory_order_acquire)
                 : NULL;
}

/* The last-level table for `address`, or NULL. */
static inline const rw_table *rw_index_table(const rw_index *index, uintptr_t address)
{
    if (address >> RW_ADDRESS_BITS)
        return NULL;
    const rw_table *middle = (const rw_table *)rw_table_follow(&index->top, address, 2);
    return (const rw_table *)rw_table_follow(middle, address, 1);
}

static inline const rw_page *rw_index_page(const rw_index *index, uintptr_t address)
{
    return (const rw_page *)rw_table_follow(rw_index_table(index, address), address, 0);
}

/* The site of the safepoint whose call returns to `pc`, or 0. */
static inline rw_site rw_index_site(const rw_index *index, uintptr_t pc)
{
    return rw_page_site(rw_index_page(index, pc - 1), pc - 1);
}

rw_code *rw_index_code(const rw_index *index, uintptr_t address);

rw_status rw_index_add(rw_index *index, uintptr_t start, const rw_map *map, rw_code **code,
                       rw_error *error);
void rw_index_remove(rw_index *index, rw_code *code);
/* Removes every body, and frees the tables. There must be no readers. */
void rw_index_clear(rw_index *index);

#endif
