/* Looking return addresses up ahead of the walk.
 *
 * A walk is slow if each look-up has to wait for the step before it. So the coming return slots are
 * first guessed without any map, and all are looked up at once, with their cache misses
 * overlapping. The walk then takes a guess only if its own step leads to that slot. A wrong or
 * missing guess costs time, and changes no result. */
#pragma once

#include "stackmaps/index/index.h"

enum { RW_PREFETCH_DISTANCE = 1024, RW_CACHE_LINE = 64 };

/* A word of the stack that may be a return slot, and the entry of the address in it. If that is no
 * safepoint's, the entry gives rw_no_descriptor. */
typedef struct rw_guess {
    const rw_word *slot;
    union {
        const rw_page_entry *entry;
        const rw_page *page; /* while it is being looked up */
    };
} rw_guess;

/* The guess that ends a list. Its slot is above all others, and is no frame's. */
#define RW_LAST_GUESS ((rw_guess){(const rw_word *)-sizeof(rw_word), .entry = &rw_no_entry.entry})

typedef enum rw_guess_method {
    RW_GUESS_BY_CHAIN,  /* follow the frame pointers */
    RW_GUESS_BY_SEARCH, /* take each word that points into code */
    RW_GUESS_RECURSION, /* none is needed, since each frame is expected to be like the last */
    RW_GUESS_NOTHING, /* the frames are so large that sifting them would cost more than it saves */
} rw_guess_method;

typedef struct rw_look_ahead {
    const rw_index *index;
    bool uses_simd;
    rw_guess_method method;               /* the one that would have suited the latest frames */
    rw_guess guesses[RW_MOST_FRAMES + 2]; /* in the order of a walk, and then RW_LAST_GUESS */
} rw_look_ahead;

/* Where a walk stands. The return slot need not lie between `sp` and `end`, but all others do. */
typedef struct rw_walk_position {
    const rw_word *return_slot;
    uintptr_t sp, fp, end;
} rw_walk_position;

/* Guesses at up to `most` frames, and returns how many guesses there are. A chain has one more, for
 * the last frame's own return slot. The caller is one of the index's readers
 * for as long as it uses them. */
size_t rw_look_ahead_guess(rw_look_ahead *ahead, const rw_walk_position *from, size_t most);

/* Chooses the next method, after the walk has taken `count` frames of `size` bytes in all. To test
 * each frame for a repeat would be mispredicted, so a recursion is guessed from a batch. */
static inline void rw_look_ahead_learn(rw_look_ahead *ahead, size_t count, uintptr_t size,
                                       bool were_chained, bool ends_as_it_began)
{
    enum { LARGEST_SEARCHED = 128 * sizeof(rw_word) };
    ahead->method = ends_as_it_began && count >= RW_MOST_FRAMES / 4 ? RW_GUESS_RECURSION
                    : were_chained                                  ? RW_GUESS_BY_CHAIN
                    : size <= count * LARGEST_SEARCHED              ? RW_GUESS_BY_SEARCH
                                                                    : RW_GUESS_NOTHING;
}
