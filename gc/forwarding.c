/* Objects move a run at a time, and a run is cut only where an island is in its way. An object of
 * a space that stays put fits where it is, so it never moves up, onto one that has yet to move. */
#include "gc/forwarding.h"

#include "gc/mark_bits.h"

#include <string.h>

/* The same pass makes the plan, and then carries it out. */
typedef struct packer {
    rw_heap *heap;
    rw_packing at;
    rw_island *next; /* the first of the old space's islands that is not below the top */
    bool moves;
    uint64_t objects_moved;
} packer;

/* The words taken by as many whole objects as fit in `room`, which ends within their run. */
static size_t whole_objects(const rw_model *model, const rw_word *run, size_t room, size_t *count)
{
    size_t words = 0;
    for (*count = 0; words < room; ++*count) {
        size_t more = rw_words_of(rw_shape_of(model, run + words), run + words);
        if (words + more > room)
            break;
        words += more;
    }
    return words;
}

static void append(packer *pack, const rw_word *run, size_t words)
{
    if (pack->moves && pack->at.top != run) {
        size_t count = 0;
        if (rw_has_islands(pack->heap))
            whole_objects(&pack->heap->model, run, words, &count);
        pack->objects_moved += count;
        memmove(pack->at.top, run, words * sizeof(rw_word));
    }
    pack->at.top += words;
    pack->at.words += words;
}

static void pack_run(packer *pack, const rw_word *run, size_t words)
{
    while (pack->next && words > (size_t)(pack->next->start - pack->at.top)) {
        size_t count, room = (size_t)(pack->next->start - pack->at.top);
        size_t fitting = whole_objects(&pack->heap->model, run, room, &count);
        append(pack, run, fitting);
        run += fitting;
        words -= fitting;
        if (pack->moves)
            rw_fill(pack->at.top, pack->next->start);
        pack->next->passed = pack->at.words;
        pack->at.passed_count++;
        pack->at.top = pack->next->end;
        pack->next = rw_island_after(&pack->heap->old, pack->next);
    }
    append(pack, run, words);
}

static void pack_window(packer *pack, const rw_space *space)
{
    for (size_t first = rw_live_next(space, 0, true); first < rw_used_words(space);) {
        size_t end = rw_live_next(space, first, false);
        pack_run(pack, (const rw_word *)space->start + first, end - first);
        first = rw_live_next(space, end, true);
    }
}

static void pack_islands(packer *pack, const rw_space *space)
{
    for (size_t i = 0; i < space->island_count; i++) {
        rw_island *island = &space->islands[i];
        if (island->is_pinned)
            continue;
        island->rank = pack->at.words;
        if (island->is_marked)
            pack_run(pack, island->start, (size_t)(island->end - island->start));
        if (pack->moves)
            rw_fill(island->start, island->end);
    }
}

static packer pack_from(rw_heap *heap, uintptr_t start, bool moves)
{
    rw_island *first = rw_island_from(&heap->old, start);
    packer pack = {heap, {(rw_word *)start, (rw_word *)start, 0, first, 0}, first, moves, 0};
    pack_window(&pack, &heap->old);
    pack_window(&pack, &heap->nursery);
    pack_islands(&pack, &heap->old);
    pack_islands(&pack, &heap->nursery);
    return pack;
}

/* Takes the pinned objects out of the live bits. Returns the rank that follows the window's. */
static size_t rank_window(rw_space *space, size_t rank)
{
    rw_islands_sort(space);
    for (size_t i = 0; i < space->island_count; i++) {
        const rw_island *island = &space->islands[i];
        if (rw_space_holds(space, rw_reference_to(island->start)))
            for (const rw_word *word = island->start; word < island->end; word++)
                rw_live_clear(space, rw_word_index(space, word));
    }
    for (size_t i = 0; i < rw_used_chunks(space); i++) {
        space->chunks[i].rank = rank;
        rank += rw_count_bits(space->chunks[i].live);
    }
    return rank;
}

static rw_packing plan_from(rw_heap *heap, uintptr_t start, size_t window_words)
{
    if (rw_has_islands(heap))
        return pack_from(heap, start, false).at;
    return (rw_packing){(rw_word *)start, (rw_word *)start + window_words, window_words, NULL, 0};
}

rw_status rw_pack_plan(rw_heap *heap, rw_packing *plan, rw_error *error)
{
    rw_space *old = &heap->old;
    size_t window_words = rank_window(&heap->nursery, rank_window(old, 0));
    *plan = plan_from(heap, old->base, window_words);
    if (!rw_space_may_restart(old, rw_packing_size(plan)))
        *plan = plan_from(heap, rw_space_ahead(old), window_words);
    if ((uintptr_t)plan->top > old->end)
        return rw_heap_fragmented(error, "the objects that survive a collection");
    if (!rw_space_prepare(old, (uintptr_t)plan->start, rw_packing_size(plan)))
        return rw_heap_refused(error, "the objects that survive a collection");
    return RW_OK;
}

uint64_t rw_pack(rw_heap *heap, const rw_packing *plan)
{
    return pack_from(heap, (uintptr_t)plan->start, true).objects_moved;
}

rw_word *rw_pack_destination(const rw_packing *plan, size_t rank)
{
    const rw_island *last = NULL;
    const rw_island *islands = plan->passed;
    for (size_t count = plan->passed_count; count;) {
        size_t half = count / 2;
        if (islands[half].passed <= rank) {
            last = &islands[half];
            islands = last + 1;
            count -= half + 1;
        } else {
            count = half;
        }
    }
    return last ? last->end + (rank - last->passed) : plan->start + rank;
}
