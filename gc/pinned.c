/* The pinned objects of a space, and finding room among them. */
#include "gc/list.h"
#include "gc/object.h"
#include "gc/space.h"

#include <stdlib.h>

rw_island *rw_island_from(const rw_space *space, uintptr_t address)
{
    rw_island *found = NULL;
    for (size_t low = 0, high = space->sorted_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)space->islands[middle].end <= address) {
            low = middle + 1;
        } else {
            high = middle;
            found = &space->islands[middle];
        }
    }
    return found;
}

rw_island *rw_island_at(const rw_space *space, uintptr_t address)
{
    rw_island *island = rw_island_from(space, address);
    return island && (uintptr_t)island->start <= address ? island : NULL;
}

void rw_islands_sort(rw_space *space)
{
    if (space->sorted_count < space->island_count)
        qsort(space->islands, space->island_count, sizeof(rw_island), rw_compare_addresses);
    space->sorted_count = space->island_count;
}

void rw_islands_reset(rw_space *space)
{
    size_t kept = 0;
    for (size_t i = 0; i < space->island_count; i++) {
        rw_island island = space->islands[i];
        if (island.is_pinned)
            *island.start &= ~(rw_word)RW_STAYS;
        if (!rw_space_holds(space, rw_reference_to(island.start)))
            space->islands[kept++] = (rw_island){.start = island.start, .end = island.end};
    }
    space->island_count = space->sorted_count = kept;
    space->misfit = 0;
}

rw_word *rw_space_fit(const rw_space *space, rw_word *from, size_t size)
{
    for (const rw_island *island = rw_island_from(space, (uintptr_t)from);
         island && (uintptr_t)from + size > (uintptr_t)island->start;
         island = rw_island_after(space, island))
        from = island->end;
    return from;
}

rw_word *rw_space_limit(const rw_space *space, const rw_word *from)
{
    const rw_island *island = rw_island_from(space, (uintptr_t)from);
    return island ? island->start : (rw_word *)space->end;
}

void rw_space_bridge(const rw_space *space, rw_word *from, const rw_word *to)
{
    for (const rw_island *island = rw_island_from(space, (uintptr_t)from);
         island && island->start < to; island = rw_island_after(space, island)) {
        rw_fill(from, island->start);
        from = island->end;
    }
}

static rw_word *first_room(const rw_space *space, size_t size)
{
    if (space->misfit && size >= space->misfit)
        return NULL;
    rw_word *at = rw_space_fit(space, rw_space_top(space), size);
    return (uintptr_t)at + size <= space->end ? at : NULL;
}

bool rw_space_has_room(const rw_space *space, size_t size)
{
    return first_room(space, size) != NULL;
}

rw_word *rw_space_find_room(rw_space *space, size_t size)
{
    rw_word *at = first_room(space, size);
    if (!at && space->island_count && (!space->misfit || size < space->misfit))
        space->misfit = size;
    return at && rw_space_commit(space, (uintptr_t)at + size - space->start) ? at : NULL;
}

void rw_space_extend(rw_space *space, const rw_word *at, size_t size)
{
    rw_space_bridge(space, rw_space_top(space), at);
    space->used = (uintptr_t)at + size - space->start;
    space->occupied += size;
}
