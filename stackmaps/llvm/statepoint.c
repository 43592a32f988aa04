/* Sorts a statepoint's locations into roots, derived pointers and deoptimisation values. */
#include "stackmaps/llvm/statepoint.h"

#include "arch/arch.h"
#include "base/search.h"
#include "base/vector.h"
#include "stackmaps/map/location.h"

#include <inttypes.h>
#include <stdlib.h>

enum { WORD = sizeof(rw_word), MAX_LANES = 1024, MAX_CHAIN = 16 };

typedef struct statepoint {
    rw_translator *translator;
    const rw_llvm_record *record;
    const rw_step *step;
    uint32_t pairs, allocas; /* the index of the first location of each */
} statepoint;

static rw_status refuse(const statepoint *point, rw_status status, const char *cause)
{
    return RW_REFUSE(&point->translator->report, status, "record %" PRIu64 " %s", point->record->id,
                     cause);
}

/* Sets `pairs` and `allocas`. Returns false if the record does not have these parts. */
static bool find_parts(statepoint *point)
{
    const rw_llvm_record *record = point->record;
    for (uint32_t i = 0; i < RW_AT_DEOPT; i++)
        if (rw_llvm_location_at(record, i).kind != RW_LLVM_CONSTANT)
            return false;
    uint64_t deopt_count = rw_llvm_location_at(record, RW_AT_DEOPT_COUNT).constant;
    if (deopt_count > record->location_count - RW_AT_DEOPT)
        return false;
    point->pairs = RW_AT_DEOPT + (uint32_t)deopt_count;
    /* A last pair of stack addresses is taken for allocas. LLVM lists such addresses as allocas
     * anyway. */
    uint32_t end = record->location_count;
    while (end > point->pairs && rw_llvm_location_at(record, end - 1).kind == RW_LLVM_DIRECT)
        end--;
    point->allocas = end + (end - point->pairs) % 2;
    return point->allocas <= record->location_count;
}

const char *rw_check_layout(const rw_llvm_record *record)
{
    if (!find_parts(&(statepoint){.record = record}))
        return "is not laid out as a statepoint; if it is a stackmap or a patchpoint, leave its ID "
               "out with is_statepoint";
    if (rw_llvm_location_at(record, RW_AT_FLAGS).constant >
        (RW_FLAG_GC_TRANSITION | RW_FLAG_LIVE_IN))
        return "has flags that no statepoint of LLVM 19 to 22 has; if it is a stackmap or a "
               "patchpoint, leave its ID out with is_statepoint";
    uint64_t convention = rw_llvm_location_at(record, RW_AT_CONVENTION).constant;
    if (convention == RW_CC_TAIL || convention == RW_CC_SWIFT_TAIL)
        return "calls a tailcc or swifttailcc function, which pops its own arguments and may move "
               "its frame; use another convention, with musttail where needed";
    return NULL;
}

static bool is_stored(rw_llvm_location location)
{
    return location.kind == RW_LLVM_REGISTER || location.kind == RW_LLVM_INDIRECT;
}

/* The canonical location of the `size` bytes that lie `skip` bytes into `location`. No section says
 * how many stack arguments a function has, so they are taken to reach as far as its slots do. */
static rw_location locate(const statepoint *point, rw_llvm_location location, uint32_t skip,
                          uint32_t size)
{
    if (location.kind == RW_LLVM_REGISTER)
        return rw_in_register(location.reg);
    rw_location slot = rw_location_canonical(
        point->step, rw_in_slot(location.reg, (int32_t)((uint32_t)location.offset + skip)));
    int64_t end = (int64_t)slot.offset + size;
    if (slot.reg == RW_FRAME_BASE && end > point->translator->argument_size)
        point->translator->argument_size = (uint32_t)end;
    return slot;
}

/* A root is a pointer that is its own base. */
static bool is_root(const rw_derived *pointer)
{
    return rw_location_key(pointer->location) == rw_location_key(pointer->base);
}

static rw_status collect_pointer(const statepoint *point, rw_location location, rw_location base)
{
    rw_translator *translator = point->translator;
    rw_derived pointer = {location, base};
    if (!rw_vector_append(&translator->pointers, translator->allocator, &pointer, 1,
                          sizeof pointer))
        return refuse(point, RW_ERR_MEMORY, "cannot be read: out of memory");
    return RW_OK;
}

/* The number of references in the location, or 0 if it cannot hold a whole number of them. */
static uint32_t count_lanes(rw_llvm_location location)
{
    if (location.kind == RW_LLVM_REGISTER)
        return location.offset == 0 && location.size == WORD;
    return location.size % WORD ? 0 : location.size / WORD;
}

static rw_status collect_pair(const statepoint *point, rw_llvm_location base,
                              rw_llvm_location derived)
{
    /* Constants and stack addresses never move, and nor does anything derived from them. */
    if (!is_stored(base))
        return RW_OK;
    if (!is_stored(derived))
        derived = base;
    uint32_t bases = count_lanes(base), lanes = count_lanes(derived);
    if (lanes > MAX_LANES)
        return refuse(point, RW_ERR_MAP,
                      "has a vector of references above the limit of 1024 lanes; split it");
    if (lanes == 0 || (bases != 1 && bases != lanes))
        return refuse(point, RW_ERR_MAP,
                      "has a pair that is neither 64-bit pointers nor vectors of them that match "
                      "lane for lane; give each derived pointer a 64-bit base");
    for (uint32_t lane = 0; lane < lanes; lane++) {
        rw_location root = locate(point, base, lane % bases * WORD, WORD);
        rw_location location = locate(point, derived, lane * WORD, WORD);
        RW_TRY(collect_pointer(point, root, root));
        if (rw_location_key(location) != rw_location_key(root))
            RW_TRY(collect_pointer(point, location, root));
    }
    return RW_OK;
}

static int compare_locations(const void *left, const void *right)
{
    const rw_derived *a = left, *b = right;
    return rw_compare(rw_location_key(a->location), rw_location_key(b->location));
}

/* Sorts the pointers, and leaves one for each location. If one pair calls a location a base and
 * another calls it derived, it is derived: a derived pointer may point anywhere, and even if it
 * points at an object, it moves with its base. */
static void merge_pointers(rw_vector *vector)
{
    if (vector->count == 0)
        return;
    rw_derived *pointers = vector->items;
    qsort(pointers, vector->count, sizeof *pointers, compare_locations);
    uint32_t last = 0;
    for (uint32_t i = 1; i < vector->count; i++) {
        if (compare_locations(&pointers[i], &pointers[last]) != 0)
            pointers[++last] = pointers[i];
        else if (is_root(&pointers[last]))
            pointers[last] = pointers[i];
    }
    vector->count = last + 1;
}

static rw_status collect_pointers(const statepoint *point)
{
    const rw_llvm_record *record = point->record;
    point->translator->pointers.count = 0;
    for (uint32_t i = point->pairs; i < point->allocas; i += 2)
        RW_TRY(collect_pair(point, rw_llvm_location_at(record, i),
                            rw_llvm_location_at(record, i + 1)));
    for (uint32_t i = point->allocas; i < record->location_count; i++) {
        rw_location slot = locate(point, rw_llvm_location_at(record, i), 0, WORD);
        RW_TRY(collect_pointer(point, slot, slot));
        point->translator->has_allocas = true;
    }
    merge_pointers(&point->translator->pointers);
    return RW_OK;
}

static const rw_derived *find_pointer(const statepoint *point, rw_location location)
{
    const rw_vector *pointers = &point->translator->pointers;
    if (pointers->count == 0)
        return NULL;
    return bsearch(&(rw_derived){.location = location}, pointers->items, pointers->count,
                   sizeof(rw_derived), compare_locations);
}

static rw_status add_pointer(const statepoint *point, const rw_derived *pointer)
{
    const rw_translator *translator = point->translator;
    /* In a map, a base is never itself derived, so follow the chain of bases to a root. Every base
     * was collected as a pointer, so the search cannot fail. */
    const rw_derived *base = pointer;
    for (int links = 0; !is_root(base); links++) {
        if (links == MAX_CHAIN)
            return refuse(point, RW_ERR_MAP,
                          "derives pointers from each other without end; give each gc.relocate "
                          "the object itself as its base");
        base = find_pointer(point, base->base);
    }
    if (base == pointer)
        rw_builder_root(translator->builder, pointer->location, translator->type);
    else
        rw_builder_derived(translator->builder, pointer->location, base->location);
    return RW_OK;
}

static rw_status add_value(const statepoint *point, uint32_t index, rw_llvm_location location)
{
    rw_value value = {RW_VALUE_CONSTANT, RW_INT, WORD, .constant = location.constant,
                      .index = index};
    if (location.kind == RW_LLVM_DIRECT) {
        value.kind = RW_VALUE_ADDRESS;
        value.location = locate(point, location, 0, 0);
    } else if (is_stored(location)) {
        value.kind = RW_VALUE_STORED;
        value.size = location.size;
        value.location = locate(point, location, 0, location.size);
        const rw_derived *pointer = find_pointer(point, value.location);
        if (pointer && is_root(pointer) && location.size == WORD)
            value.type = point->translator->type;
    }
    if (location.kind == RW_LLVM_REGISTER && location.offset != 0)
        return refuse(point, RW_ERR_MAP,
                      "has a deopt value in the middle of a register; widen it to 32 bits, or "
                      "compile without -use-registers-for-deopt-values");
    /* LLVM gives the size of the whole vector register for a float in its low word. */
    if (location.kind == RW_LLVM_REGISTER && location.reg >= RW_ARCH_FLOAT_0) {
        value.type = RW_FLOAT;
        value.size = value.size < WORD ? value.size : WORD;
    }
    rw_builder_value(point->translator->builder, &value);
    return RW_OK;
}

rw_status rw_translate(rw_translator *translator, const rw_llvm_record *record, const rw_step *step)
{
    statepoint point = {translator, record, .step = step};
    find_parts(&point);
    RW_TRY(collect_pointers(&point));
    for (uint32_t i = 0; i < translator->pointers.count; i++)
        RW_TRY(add_pointer(&point, (const rw_derived *)translator->pointers.items + i));
    for (uint32_t i = RW_AT_DEOPT; i < point.pairs; i++)
        RW_TRY(add_value(&point, i - RW_AT_DEOPT, rw_llvm_location_at(record, i)));
    return RW_OK;
}
