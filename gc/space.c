#include "gc/space.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    /* A space that stays put commits this much at a time, so that it can have huge pages. */
    HUGE_PAGE = 2 << 20,
    /* How far a space roams before it returns to its base. */
    QUARANTINE = 256 << 20,
    RESERVE_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
};

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
}

static size_t whole_pages(const rw_space *space, size_t size)
{
    return round_up(size, space->roams ? space->page_size : HUGE_PAGE);
}

static size_t chunk_bytes(const rw_space *space, size_t size)
{
    size_t count = size / (RW_CHUNK_WORDS * sizeof(rw_word)) + 1;
    return round_up(count * sizeof(rw_chunk), space->page_size);
}

bool rw_space_create(rw_space *space, size_t capacity, bool roams)
{
    rw_space made = {
        .capacity = capacity, .page_size = (size_t)sysconf(_SC_PAGESIZE), .roams = roams};
    size_t most = whole_pages(&made, capacity);
    size_t chunks = chunk_bytes(&made, most);
    /* See next_start. */
    size_t range = roams ? QUARANTINE + 3 * most : most;
    /* Aligning leaves a page or more at the end, so an empty object's address is nobody else's. */
    made.reserved = chunks + HUGE_PAGE + range;
    made.chunks = mmap(NULL, made.reserved, PROT_NONE, RESERVE_FLAGS, -1, 0);
    if (made.chunks == MAP_FAILED)
        return false;
    made.start = made.base = round_up((uintptr_t)made.chunks + chunks, HUGE_PAGE);
    *space = made;
    return true;
}

void rw_space_destroy(rw_space *space)
{
    if (space->chunks)
        munmap(space->chunks, space->reserved);
    *space = (rw_space){0};
}

static bool grow(uintptr_t start, size_t *committed, size_t size)
{
    if (size <= *committed)
        return true;
    if (mprotect((void *)(start + *committed), size - *committed, PROT_READ | PROT_WRITE))
        return false;
    *committed = size;
    return true;
}

/* A new mapping frees the pages, forbids access, and merges with its unreadable neighbours. */
static void shrink(uintptr_t start, size_t *committed, size_t size)
{
    if (size < *committed && mmap((void *)(start + size), *committed - size, PROT_NONE,
                                  RESERVE_FLAGS | MAP_FIXED, -1, 0) != MAP_FAILED)
        *committed = size;
}

static bool commit_chunks(rw_space *space, size_t size)
{
    return grow((uintptr_t)space->chunks, &space->chunks_committed, chunk_bytes(space, size));
}

bool rw_space_commit(rw_space *space, size_t size)
{
    size = whole_pages(space, size);
    if (!space->roams && size > space->committed)
        (void)madvise((void *)(space->start + space->committed), size - space->committed,
                      MADV_HUGEPAGE);
    return commit_chunks(space, size) && grow(space->start, &space->committed, size);
}

void rw_space_trim(rw_space *space, size_t size)
{
    shrink(space->start, &space->committed, whole_pages(space, size));
    shrink((uintptr_t)space->chunks, &space->chunks_committed,
           chunk_bytes(space, space->committed));
}

/* A space goes back to its base once `size` bytes there are a quarantine away from its present
 * pages. So it starts less than a quarantine and two capacities from its base. */
static uintptr_t next_start(const rw_space *space, size_t size)
{
    if (space->start - space->base >= QUARANTINE + size)
        return space->base;
    return space->start + space->committed;
}

rw_word *rw_space_prepare(rw_space *space, size_t size)
{
    if (!space->roams)
        return rw_space_commit(space, size) ? (rw_word *)space->start : NULL;
    size = whole_pages(space, size);
    uintptr_t start = next_start(space, size);
    size_t committed = 0;
    return commit_chunks(space, size) && grow(start, &committed, size) ? (rw_word *)start : NULL;
}

void rw_space_replace(rw_space *space, size_t size)
{
    space->used = size;
    if (!space->roams)
        return;
    size = whole_pages(space, size);
    uintptr_t start = next_start(space, size);
    shrink(space->start, &space->committed, 0);
    space->start = start;
    space->committed = size;
}
