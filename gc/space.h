/* A range of addresses that is filled from its start, and the memory behind it.
 *
 *   | chunks | unreadable | objects     | free          | unreadable                |
 *            base         start         start + used    start + committed
 *
 * A space normally stays at its base. Under stress it roams: each time it is emptied or compacted
 * it takes the pages after its present ones, and gives those up. So a stale pointer faults, and a
 * space is only ever a few of the kernel's mappings. */
#ifndef GC_SPACE_H
#define GC_SPACE_H

#include <rootwalk/value.h>
#include <stddef.h>

enum { RW_CHUNK_WORDS = 64 };

/* What a full collection knows about RW_CHUNK_WORDS words of a space. */
typedef struct rw_chunk {
    uint64_t live;        /* a bit for each word */
    rw_word *destination; /* of the first live word */
} rw_chunk;

/* Sizes are in bytes, and used <= capacity. */
typedef struct rw_space {
    uintptr_t start;
    size_t used, committed, capacity;
    rw_chunk *chunks; /* cover the committed words from `start`, and one word more */
    size_t chunks_committed;
    uintptr_t base;
    size_t reserved; /* from `chunks` */
    size_t page_size;
    bool roams;
} rw_space;

/* Reserves addresses, and commits none. */
bool rw_space_create(rw_space *space, size_t capacity, bool roams);
/* Leaves zeros, and accepts them. */
void rw_space_destroy(rw_space *space);

/* Makes at least the first `size` bytes usable. */
bool rw_space_commit(rw_space *space, size_t size);
/* Returns to the system what lies beyond the first `size` bytes, which include the used ones. */
void rw_space_trim(rw_space *space, size_t size);

/* Replacing a space's contents takes two steps, of which only the first can fail. It returns where
 * to put `size` bytes, or NULL. That is the space's start, unless it roams. */
rw_word *rw_space_prepare(rw_space *space, size_t size);
void rw_space_replace(rw_space *space, size_t size);

static inline rw_word *rw_space_top(const rw_space *space)
{
    return (rw_word *)(space->start + space->used);
}

/* It is the header that counts: the address of an empty object is already past its end. */
static inline bool rw_space_holds(const rw_space *space, uintptr_t reference)
{
    return reference - sizeof(rw_word) - space->start < space->used;
}

#endif
