/* From any address to its body, and from a return address to its site, in constant time: a short
 * list has a table for each region of 64 GiB with code, and that a table of pages for each 16 MiB.
 *
 * Look-ups run between rw_pool_enter and rw_pool_leave, and take no lock. A site or body stays
 * valid after that for as long as the body is registered. The caller serialises all changes.
 * Tables last as long as the index. */
#ifndef STACKMAPS_INDEX_H
#define STACKMAPS_INDEX_H

#include "stackmaps/body.h"
#include "stackmaps/page.h"

enum { RW_TABLE_BITS = 12, RW_REGION_BITS = RW_PAGE_BITS + 2 * RW_TABLE_BITS };

/* A link leads to a table or, in the last level, to a page. */
typedef _Atomic(rw_block *) rw_link;

typedef struct rw_table {
    rw_block block;   /* a region's `next` is the one made before it */
    uintptr_t region; /* its addresses, less their low RW_REGION_BITS */
    _Atomic(uintptr_t) lowest,
        highest; /* a region's return addresses have all lain between these */
    rw_link links[1 << RW_TABLE_BITS];
} rw_table;

/* Zeros and the pool's allocator make an empty one. */
typedef struct rw_index {
    rw_pool pool;
    rw_shapes shapes;
    size_t cold_bytes;
    _Atomic(rw_table *) regions;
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

/* The table of the region that `address` is in, or NULL. */
static inline rw_table *rw_index_region(const rw_index *index, uintptr_t address)
{
    rw_table *table = atomic_load_explicit(&index->regions, memory_order_acquire);
    while (table && table->region != address >> RW_REGION_BITS)
        table = (rw_table *)table->block.next;
    return table;
}

static inline const rw_page *rw_region_page(const rw_table *region, uintptr_t address)
{
    const rw_table *pages = (const rw_table *)rw_table_follow(region, address, 1);
    return (const rw_page *)rw_table_follow(pages, address, 0);
}

static inline const rw_page *rw_index_page(const rw_index *index, uintptr_t address)
{
    return rw_region_page(rw_index_region(index, address), address);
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
