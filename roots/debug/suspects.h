/* The verifier's state, and its suspects: words that point into the heap but are in no map. The
 * verifier records them before each collection, so that a later use of a stale pointer can be
 * traced to the map that left it out. */
#pragma once

#include "base/hash.h"
#include "roots/debug/frame_slots.h"

#include <rootwalk/verify.h>

enum { RW_MAX_SUSPECTS = 1 << 14, RW_PLACE_COUNTERS = 1 << 12 };

/* How likely a word is to belong in a map, judging by where it is. Later ones are likelier. */
typedef enum rw_suspicion {
    RW_UNCLAIMED,   /* a register that no frame of its activation saves, so probably C's */
    RW_INTERPRETED, /* a slot of an interpreter frame */
    RW_SCRATCH,     /* a caller-saved register */
    RW_OWNED,       /* a compiled frame's slot, or a register that it saves for its own use */
} rw_suspicion;

/* A word that was in no map, and pointed at an object just before a collection. */
typedef struct rw_suspect {
    uintptr_t pointer, low;
    uint64_t collection;
    uint32_t size;     /* of the object at `low`, or UINT32_MAX if it is larger */
    uint32_t location; /* its rw_location_hash */
    uint32_t repeats;  /* about how often this place went stale before */
    uint8_t suspicion; /* rw_suspicion */
    bool is_interior;
    char place[RW_PLACE_SIZE];
} rw_suspect;

/* What the verifier knows of a slot that is a root, as a value in its table of `roots`. */
enum {
    RW_ROOT_TYPE_MASK = 0xff,     /* the slot's rw_type */
    RW_ROOT_IS_KNOWN = 1 << 8,    /* always set, since the table has no value 0 */
    RW_ROOT_HAS_POINTER = 1 << 9, /* a scan must report it, if it points into the scan's range */
    RW_ROOT_IS_SCANNED = 1 << 10, /* the scan that is being compared has reported it */
};

struct rw_verifier {
    rw_runtime *runtime;
    rw_locator *locate;
    void *context;
    uint64_t collection; /* the calls of rw_verify so far */
    rw_hash_table roots; /* by address, the slots that are roots at this collection */
    /* The suspects are in order of collection. Those of the latest one are not confirmed yet: their
     * objects may not have moved. */
    size_t suspect_count;
    uint32_t repeats[RW_PLACE_COUNTERS]; /* how often each place went stale, by its hash */
    rw_suspect suspects[RW_MAX_SUSPECTS];
};

static inline bool rw_is_in_object(rw_region region)
{
    return region == RW_IN_OBJECT || region == RW_IN_YOUNG_OBJECT;
}

/* A hash, never 0, that is the same for one frame's slot or register at each of its safepoints. */
uint32_t rw_location_hash(const rw_cursor *cursor, const void *slot);
/* Discards those of the last collection's suspects whose objects stayed where they were. */
void rw_suspects_confirm(rw_verifier *verifier);
/* Records this collection's suspects. The verifier's `roots` must have been filled in. */
void rw_suspects_take(rw_verifier *verifier);

/* Writes which words went stale with a pointer to `address`, and returns whether any did. A suspect
 * whose rw_location_hash is `location` comes first; 0 favours none. Async-signal-safe. */
bool rw_put_suspects(rw_text *text, const rw_verifier *verifier, uintptr_t address,
                     uint32_t location);
