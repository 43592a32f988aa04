#include "gc/space.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    /* A space that stays put commits this much at a time, so that it can have huge pages. */
    HUGE_PAGE = 2 << 20,
    /* How far a space roams before it returns to its base. */
    QUARANTINE = 256 << 20,
    STRIDE = 128 << 10,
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
    rw_space made = {.page_size = (size_t)sysconf(_SC_PAGESIZE), .roams = roams};
    size_t most = whole_pages(&made, capacity);
    /* A window starts less than a quarantine and two capacities from the base. */
    size_t range = roams ? QUARANTINE + 3 * most : most;
    size_t chunks = chunk_bytes(&made, range);
    /* Aligning leaves a page or more at the end, so an empty object's address is nobody else's. */
    made.reserved = chunks + HUGE_PAGE + range;
    made.chunks = mmap(NULL, made.reserved, PROT_NONE, RESERVE_FLAGS, -1, 0);
    if (made.chunks == MAP_FAILED)
        return false;
    made.start = made.base = round_up((uintptr_t)made.chunks + chunks, HUGE_PAGE);
    made.end = made.base + (roams ? range : capacity);
    *space = made;
    return true;
}

void rw_space_destroy(const rw_space *space)
{
    if (space->chunks)
        munmap(space->chunks, space->reserved);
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
static bool give_up(uintptr_t from, uintptr_t to)
{
    return from < to &&
           mmap((void *)from, to - from, PROT_NONE, RESERVE_FLAGS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

/* Quicker, but the pages stay. */
static bool forbid(uintptr_t from, uintptr_t to)
{
    return from < to && !mprotect((void *)from, to - from, PROT_NONE);
}

static void shrink(uintptr_t start, size_t *committed, size_t size)
{
    if (give_up(start + size, start + *committed))
        *committed = size;
}

static bool commit_chunks(rw_space *space, size_t size)
{
    return grow((uintptr_t)space->chunks, &space->chunks_committed, chunk_bytes(space, size));
}

/* Makes `size` bytes usable after the committed ones of a space that roams. */
static bool open_ahead(rw_space *space, size_t size)
{
    if (size <= space->ahead)
        return true;
    uintptr_t top = space->start + space->committed;
    uintptr_t from = top + space->ahead, to = top + size + STRIDE;
    if (to > (uintptr_t)rw_space_limit(space, (rw_word *)from) ||
        mmap((void *)from, to - from, PROT_READ | PROT_WRITE,
             RESERVE_FLAGS | MAP_FIXED | MAP_POPULATE, -1, 0) == MAP_FAILED)
        return !mprotect((void *)from, top + size - from, PROT_READ | PROT_WRITE);
    space->ahead = to - top;
    return true;
}

static void take_from_ahead(rw_space *space, size_t size)
{
    space->ahead -= size < space->ahead ? size : space->ahead;
}

bool rw_space_commit(rw_space *space, size_t size)
{
    size = whole_pages(space, size);
    if (!commit_chunks(space, size))
        return false;
    if (size <= space->committed)
        return true;
    size_t more = size - space->committed;
    if (!space->roams) {
        /* Not for the first step, or the smallest program would wait for it all to be zeroed. */
        size_t small = space->committed ? space->committed : HUGE_PAGE;
        (void)madvise((void *)(space->start + small), size - small, MADV_HUGEPAGE);
        return grow(space->start, &space->committed, size);
    }
    if (!open_ahead(space, more))
        return false;
    take_from_ahead(space, more);
    space->committed = size;
    return true;
}

void rw_space_trim(rw_space *space, size_t size)
{
    if (space->roams)
        return;
    uintptr_t end = space->start + size;
    if (rw_island_from(space, end))
        end = (uintptr_t)space->islands[space->island_count - 1].end;
    shrink(space->start, &space->committed, whole_pages(space, end - space->start));
    shrink((uintptr_t)space->chunks, &space->chunks_committed,
           chunk_bytes(space, space->committed));
}

bool rw_space_may_restart(const rw_space *space, size_t size)
{
    return !space->roams || space->start - space->base >= QUARANTINE + size;
}

uintptr_t rw_space_ahead(const rw_space *space)
{
    uintptr_t start = space->start + space->committed;
    for (const rw_island *island; (island = rw_island_at(space, start));)
        start = whole_pages(space, (uintptr_t)island->end);
    return start;
}

bool rw_space_prepare(rw_space *space, uintptr_t start, size_t size)
{
    if (!space->roams)
        return rw_space_commit(space, size);
    size = whole_pages(space, size);
    if (!commit_chunks(space, size))
        return false;
    return start == space->start + space->committed ? open_ahead(space, size)
                                                    : grow(start, &(size_t){0}, size);
}

/* Leaves the pages from `from` to `to`, but for those that the window or a pinned object needs. */
static void vacate(const rw_space *space, uintptr_t from, uintptr_t to,
                   bool (*leave)(uintptr_t from, uintptr_t to))
{
    from &= ~(space->page_size - 1);
    to = whole_pages(space, to);
    if (from - space->start < space->committed)
        from = space->start + space->committed;
    for (const rw_island *island = rw_island_from(space, from);
         island && (uintptr_t)island->start < to; island = rw_island_after(space, island)) {
        if (!island->is_pinned)
            continue;
        leave(from, (uintptr_t)island->start & ~(space->page_size - 1));
        from = whole_pages(space, (uintptr_t)island->end);
    }
    leave(from, to);
}

static void roam(rw_space *space, uintptr_t start, size_t size)
{
    uintptr_t left = space->start, left_end = left + space->committed;
    space->start = start;
    space->committed = whole_pages(space, size);
    if (start == left_end) {
        take_from_ahead(space, space->committed);
    } else {
        give_up(left_end, left_end + space->ahead);
        space->ahead = 0;
    }
    uintptr_t unfreed = left - space->behind;
    if (start == left_end && start - unfreed < STRIDE) {
        vacate(space, left, left_end, forbid);
        space->behind = start - unfreed;
    } else {
        vacate(space, unfreed, left_end, give_up);
        space->behind = 0;
    }
    for (size_t i = 0; i < space->island_count; i++)
        if (!space->islands[i].is_pinned)
            vacate(space, (uintptr_t)space->islands[i].start, (uintptr_t)space->islands[i].end,
                   give_up);
}

void rw_space_replace(rw_space *space, uintptr_t start, size_t size, size_t occupied)
{
    if (space->roams)
        roam(space, start, size);
    size_t kept = 0;
    for (size_t i = 0; i < space->island_count; i++) {
        rw_island island = space->islands[i];
        if (island.is_pinned) {
            space->islands[kept++] = island;
            occupied += (uintptr_t)island.end - (uintptr_t)island.start;
        }
    }
    space->island_count = space->sorted_count = kept;
    space->used = size;
    space->occupied = occupied;
}

void rw_space_empty(rw_space *space)
{
    bool restarts = rw_space_may_restart(space, 0);
    rw_space_replace(space, restarts ? space->base : rw_space_ahead(space), 0, 0);
}
