/* A verifier's insides. verify.c checks the roots, verify_notes.c finds the words that are in no
 * map, and verify_report.c picks among those. */
#pragma once

#include "roots/debug/frame_slots.h"
#include "roots/stack/state.h"

#include <rootwalk/verify.h>

enum { RW_MAX_NOTES = 1 << 14 };

/* How likely it is, from where it is, that a word belongs in a map. */
typedef enum rw_suspicion {
    RW_UNCLAIMED,   /* a register that no frame of its run saves, so probably C's */
    RW_INTERPRETED, /* a slot of an interpreter frame */
    RW_SCRATCH,     /* a caller-saved register */
    RW_OWNED,       /* a compiled frame's slot, or a register that it saves for its own use */
} rw_suspicion;

/* A word that was in no map, and pointed at an object just before a collection. */
typedef struct rw_note {
    uintptr_t pointer, low;
    uint64_t collection;
    uint32_t size;     /* of the object at `low`, or UINT32_MAX if it is larger */
    uint32_t home;     /* see rw_home_of */
    uint32_t repeats;  /* about how often this place went stale before */
    uint8_t suspicion; /* rw_suspicion */
    bool is_interior;
    char place[RW_PLACE_SIZE];
} rw_note;

/* A set of addresses other than 0, hashed, with some facts about each. */
typedef struct rw_seen {
    uintptr_t key;
    uintptr_t pointer; /* for a slot: what a scan must report, or 0 */
    uint32_t round;    /* the entry is empty unless this is the set's */
    uint8_t type;
    bool is_scanned;
} rw_seen;

typedef struct rw_seen_set {
    rw_seen *entries;
    size_t capacity, count;
    uint32_t round;
} rw_seen_set;

enum { RW_PLACE_COUNTERS = 1 << 12 };

struct rw_verifier {
    rw_runtime *runtime;
    rw_locator *locate;
    void *context;
    uint64_t collection; /* the calls of rw_verify so far */
    rw_seen_set seen;    /* the slots that are roots at this collection */
    /* The notes are in order of collection. Those of the latest include objects that did not move.
     */
    size_t note_count;
    uint32_t repeats[RW_PLACE_COUNTERS]; /* by a hash of the place */
    rw_note notes[RW_MAX_NOTES];
};

/* verify_seen.c */

void rw_seen_clear(rw_seen_set *set);
rw_seen *rw_seen_find(const rw_seen_set *set, uintptr_t key);
/* For a key that is not in the set. NULL for lack of memory. */
rw_seen *rw_seen_add(rw_seen_set *set, const rw_allocator *allocator, uintptr_t key);
void rw_seen_free(rw_seen_set *set, const rw_allocator *allocator);

/* verify_notes.c */

/* A hash that is the same for one frame's slot or register at each of its safepoints. */
uint32_t rw_home_of(const rw_cursor *cursor, const void *slot);
/* Drops the last collection's notes on objects that stayed. */
void rw_notes_confirm(rw_verifier *verifier);
/* Once `seen` has the roots, which it may not have afterwards. */
void rw_notes_take(rw_verifier *verifier);

/* verify_report.c */

/* Adds which words went stale with a pointer to `address`, and returns whether any did. One with
 * this `home` comes first; that may be 0. Async-signal-safe. */
bool rw_put_suspects(rw_text *text, const rw_verifier *verifier, uintptr_t address, uint32_t home);

/* verify_usage.c */

/* Fails with RW_ERR_USAGE if the stack shows that the host has left out a call. */
rw_status rw_verify_usage(const rw_stack *stack, rw_error *error);
