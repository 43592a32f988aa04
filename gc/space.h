/* A range of addresses that is filled from its start, and the memory behind it.
 *
 *   | chunks | unreadable  I  | the window  | free  I  I    | unreadable      I         |
 *            base             start         start + used    start + committed           end
 *
 * The window can be walked: it is all objects and fillers. An object that was pinned when the space
 * was last emptied or compacted stayed behind, and is an island (I) until the window reaches it.
 *
 * A space normally stays at its base. Under stress it roams: each time it is emptied or compacted
 * it takes the pages after its present ones, and gives those up. So a stale pointer faults, and a
 * space is only ever a few of the kernel's mappings, and two more for each island.
 * Pages are obtained and freed a stride at a time, so most moves take one system call. */
#pragma once

#include <rootwalk/slot.h>
#include <stddef.h>

enum { RW_CHUNK_WORDS = 64 };

/* What a collection knows about RW_CHUNK_WORDS words of a window. */
typedef struct rw_chunk {
    uint64_t live; /* a bit for each word */
    union {
        rw_word *header; /* until objects move: one among these words, or NULL */
        size_t rank;     /* then: how many words are packed before the first live one here */
    };
} rw_chunk;

typedef struct rw_island {
    rw_word *start, *end;
    /* The rest holds during a collection. */
    bool is_pinned, is_marked;
    size_t rank;   /* if it moves: how many words are packed before it */
    size_t passed; /* how many words are packed below it */
} rw_island;

/* Sizes are in bytes. */
typedef struct rw_space {
    uintptr_t start;
    size_t used, committed;
    size_t occupied;  /* by objects, the islands included, and by mutators' buffers */
    rw_chunk *chunks; /* cover the committed words from `start`, and one word more */
    size_t chunks_committed;
    /* The first `sorted_count` ascend. A collection adds the objects that it pins in the window. */
    rw_island *islands;
    size_t island_count, sorted_count, island_capacity;
    /* 0, or the least size that has found no room since the last collection. Without it, each
     * allocation in a space that pins have broken up would pass every island again. */
    size_t misfit;
    /* If it roams: the usable pages after the committed ones, among which there is no island, and
     * the unreadable ones before `start` that have yet to be freed. */
    size_t ahead, behind;
    uintptr_t base, end;
    size_t reserved; /* from `chunks` */
    size_t page_size;
    bool roams;
} rw_space;

/* space.c */

/* Reserves addresses, and commits none. */
bool rw_space_create(rw_space *space, size_t capacity, bool roams);
/* Accepts zeros. The array of islands is the caller's to free. */
void rw_space_destroy(const rw_space *space);

/* Makes at least the first `size` bytes usable. */
bool rw_space_commit(rw_space *space, size_t size);
/* Returns to the system what lies beyond the islands and the first `size` bytes, which include the
 * used ones. */
void rw_space_trim(rw_space *space, size_t size);

/* The next window starts at the base if its size allows that, and otherwise ahead. */
bool rw_space_may_restart(const rw_space *space, size_t size);
uintptr_t rw_space_ahead(const rw_space *space);
/* Replacing the window takes two steps, of which only the first can fail. The second keeps the
 * pinned islands, besides the `occupied` bytes that have been moved in. */
bool rw_space_prepare(rw_space *space, uintptr_t start, size_t size);
void rw_space_replace(rw_space *space, uintptr_t start, size_t size, size_t occupied);
void rw_space_empty(rw_space *space);

/* islands.c */

/* The first of the sorted islands that ends after `address`, or NULL. */
rw_island *rw_island_from(const rw_space *space, uintptr_t address);
/* The sorted island that includes `address`, or NULL. */
rw_island *rw_island_at(const rw_space *space, uintptr_t address);
void rw_islands_sort(rw_space *space);
/* Before and after a collection: unpins the islands, and forgets those in the window. */
void rw_islands_reset(rw_space *space);

/* The first place at or after `from` where `size` bytes miss every island. It may be past the end
 * of the space. */
rw_word *rw_space_fit(const rw_space *space, rw_word *from, size_t size);
/* Where the free words at `from` stop. */
rw_word *rw_space_limit(const rw_space *space, const rw_word *from);
/* Puts fillers in what is not island from `from` up to `to`. */
void rw_space_bridge(const rw_space *space, rw_word *from, const rw_word *to);
/* Whether `size` bytes fit somewhere after the window. */
bool rw_space_has_room(const rw_space *space, size_t size);
/* Commits the space up to the end of that place, and returns its start or NULL. */
rw_word *rw_space_find_room(rw_space *space, size_t size);
/* Extends the window by `size` committed bytes at `at`. */
void rw_space_extend(rw_space *space, const rw_word *at, size_t size);

static inline rw_island *rw_island_after(const rw_space *space, const rw_island *island)
{
    size_t next = (size_t)(island - space->islands) + 1;
    return next < space->sorted_count ? &space->islands[next] : NULL;
}

static inline rw_word *rw_space_top(const rw_space *space)
{
    return (rw_word *)(space->start + space->used);
}

/* Whether an object is in the window. It is the header that counts: the address of an empty object
 * is already past its end. */
static inline bool rw_space_holds(const rw_space *space, uintptr_t reference)
{
    return reference - sizeof(rw_word) - space->start < space->used;
}

/* Whether it is in the window or is an island. */
static inline bool rw_space_spans(const rw_space *space, uintptr_t reference)
{
    return reference - sizeof(rw_word) - space->base < space->end - space->base;
}
