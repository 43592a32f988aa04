/* The live bits of a window. Words are counted from its start. Once marking ends, every word of a
 * live object has its bit, so a word's new address follows from how many bits come before it. */
#pragma once

#include "base/bits.h"
#include "gc/space.h"

#include <string.h>

static inline size_t rw_word_index(const rw_space *space, const rw_word *word)
{
    return ((uintptr_t)word - space->start) / sizeof(rw_word);
}

static inline size_t rw_used_words(const rw_space *space)
{
    return space->used / sizeof(rw_word);
}

static inline size_t rw_used_chunks(const rw_space *space)
{
    return rw_used_words(space) / RW_CHUNK_WORDS + 1;
}

static inline void rw_chunks_clear(const rw_space *space)
{
    memset(space->chunks, 0, rw_used_chunks(space) * sizeof(rw_chunk));
}

static inline bool rw_is_live(const rw_space *space, size_t word)
{
    return space->chunks[word / RW_CHUNK_WORDS].live >> word % RW_CHUNK_WORDS & 1;
}

/* Returns whether the bit was clear. */
static inline bool rw_live_claim(const rw_space *space, size_t word)
{
    uint64_t *live = &space->chunks[word / RW_CHUNK_WORDS].live;
    uint64_t bit = (uint64_t)1 << word % RW_CHUNK_WORDS;
    uint64_t before = *live;
    *live = before | bit;
    return !(before & bit);
}

static inline void rw_live_clear(const rw_space *space, size_t word)
{
    space->chunks[word / RW_CHUNK_WORDS].live &= ~((uint64_t)1 << word % RW_CHUNK_WORDS);
}

static inline void rw_live_fill(const rw_space *space, size_t first, size_t count)
{
    size_t last = first + count - 1;
    rw_chunk *chunk = &space->chunks[first / RW_CHUNK_WORDS];
    uint64_t bits = UINT64_MAX << first % RW_CHUNK_WORDS;
    for (; chunk < &space->chunks[last / RW_CHUNK_WORDS]; chunk++) {
        chunk->live |= bits;
        bits = UINT64_MAX;
    }
    chunk->live |= bits & UINT64_MAX >> (RW_CHUNK_WORDS - 1 - last % RW_CHUNK_WORDS);
}

/* The first word at or after `word` whose bit equals `live`, or else the number of used words. */
static inline size_t rw_live_next(const rw_space *space, size_t word, bool live)
{
    size_t end = rw_used_words(space);
    for (; word < end; word += RW_CHUNK_WORDS - word % RW_CHUNK_WORDS) {
        uint64_t bits = space->chunks[word / RW_CHUNK_WORDS].live;
        bits = (live ? bits : ~bits) >> word % RW_CHUNK_WORDS;
        if (bits)
            return word + (size_t)__builtin_ctzll(bits);
    }
    return end;
}

/* How many words are packed before a live one, once the chunks have their ranks. */
static inline size_t rw_live_rank(const rw_space *space, size_t word)
{
    const rw_chunk *chunk = &space->chunks[word / RW_CHUNK_WORDS];
    uint64_t before = ((uint64_t)1 << word % RW_CHUNK_WORDS) - 1;
    return chunk->rank + rw_count_bits(chunk->live & before);
}
