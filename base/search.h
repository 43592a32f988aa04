/* Ordering and searching arrays. */
#pragma once

#include <stdint.h>

/* The result that qsort needs of a comparison. */
static inline int rw_compare(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

/* Binary search. `is_before` is an expression in the new variable `index`, which is true for the
 * first few indexes below `count` and false for the rest. Gives the number for which it is true. */
#define RW_COUNT_BEFORE(count, index, is_before)                                                   \
    __extension__({                                                                                \
        __typeof__((count) + 0U) search_low = 0, search_high = (count);                            \
        while (search_low < search_high) {                                                         \
            __typeof__(search_low)(index) = search_low + (search_high - search_low) / 2;           \
            if (is_before)                                                                         \
                search_low = (index) + 1;                                                          \
            else                                                                                   \
                search_high = (index);                                                             \
        }                                                                                          \
        search_low;                                                                                \
    })
