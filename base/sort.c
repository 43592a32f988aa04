/* Insertion sorts for a few items, and a radix sort for many. */
#include "base/sort.h"

#include "base/bits.h"
#include "base/compiler.h"
#include "base/search.h"

#include <stdlib.h>

enum { WORD = sizeof(uint64_t), PAIR = 2 * WORD };
enum { MOST_INSERTED = 16, DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

static int compare_words(const void *left, const void *right)
{
    return rw_compare(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Each word passes all those before it. Stopping at its place would take fewer steps, but the
 * processor cannot predict where that is. */
static void insert_each(uint64_t *words, uint32_t count)
{
    for (uint32_t end = 1; end < count; end++) {
        uint64_t carried = words[end];
        for (uint32_t i = 0; i < end; i++) {
            uint64_t met = words[i];
            words[i] = met < carried ? met : carried;
            carried = met < carried ? carried : met;
        }
        words[end] = carried;
    }
}

uint32_t rw_sort_distinct(uint64_t *words, uint32_t count)
{
    uint32_t ascending = 1;
    while (ascending < count && words[ascending - 1] < words[ascending])
        ascending++;
    if (ascending >= count)
        return count;
    if (count <= MOST_INSERTED)
        insert_each(words, count);
    else
        qsort(words, count, WORD, compare_words);
    uint32_t kept = 1;
    for (uint32_t i = 1; i < count; i++)
        if (words[i] != words[i - 1])
            words[kept++] = words[i];
    return kept;
}

static uint64_t word_at(const char *place)
{
    uint64_t word;
    memcpy(&word, place, WORD);
    return word;
}

static uint64_t key_at(const void *items, size_t index, size_t item_size)
{
    return word_at((const char *)items + index * item_size);
}

bool rw_is_sorted_by_key(const void *items, size_t count, size_t item_size)
{
    for (size_t i = 1; i < count; i++)
        if (key_at(items, i - 1, item_size) > key_at(items, i, item_size))
            return false;
    return true;
}

/* Copies the items to `to`, in the order of the digit that begins at bit `shift` of their keys. */
RW_ALWAYS_INLINE void distribute(const char *from, char *to, uint32_t count, size_t item_size,
                                 uint32_t shift)
{
    uint32_t places[DIGITS] = {0};
    for (uint32_t i = 0; i < count; i++)
        places[(key_at(from, i, item_size) >> shift) % DIGITS]++;
    for (uint32_t digit = 0, before = 0; digit < DIGITS; digit++) {
        before += places[digit];
        places[digit] = before - places[digit];
    }
    for (uint32_t i = 0; i < count; i++, from += item_size) {
        char *place = to + places[(word_at(from) >> shift) % DIGITS]++ * item_size;
        for (size_t at = 0; at < item_size; at += WORD)
            memcpy(place + at, from + at, WORD);
    }
}

static void insert_items(char *items, uint32_t count, size_t item_size)
{
    for (uint32_t end = 1; end < count; end++) {
        for (char *item = items + end * item_size;
             item > items && word_at(item - item_size) > word_at(item); item -= item_size) {
            for (char *word = item; word < item + item_size; word += WORD) {
                const uint64_t later = word_at(word);
                memcpy(word, word - item_size, WORD);
                memcpy(word - item_size, &later, WORD);
            }
        }
    }
}

bool rw_sort_by_key(rw_vector *vector, const rw_allocator *allocator, size_t item_size)
{
    if (vector->count <= MOST_INSERTED)
        insert_items(vector->items, vector->count, item_size);
    if (rw_is_sorted_by_key(vector->items, vector->count, item_size))
        return true;
    rw_vector spare = {0};
    if (!rw_vector_extend(&spare, allocator, vector->count, item_size))
        return false;
    /* Bits in which all the keys agree need no pass. */
    uint64_t varying = 0;
    for (uint32_t i = 1; i < vector->count; i++)
        varying |= key_at(vector->items, i, item_size) ^ key_at(vector->items, 0, item_size);
    while (varying) {
        uint32_t shift = rw_lowest_bit(varying);
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
        rw_vector before = *vector;
        /* Most items are pairs, which get a loop that is compiled for their size. */
        if (item_size == PAIR)
            distribute(before.items, spare.items, before.count, PAIR, shift);
        else
            distribute(before.items, spare.items, before.count, item_size, shift);
        *vector = spare;
        spare = before;
    }
    rw_vector_free(&spare, allocator, item_size);
    return true;
}
