/* Sorts by 64-bit keys, where qsort's call for each comparison would cost too much. */
#pragma once

#include "base/vector.h"

/* Sorts the words and drops repeats. Returns how many remain. It is quickest for a handful, or
 * for words that are in order already. */
uint32_t rw_sort_distinct(uint64_t *words, uint32_t count);

/* These two are for items that begin with their key, a uint64_t, and are a whole number of such
 * words. */
bool rw_is_sorted_by_key(const void *items, size_t count, size_t item_size);
/* Takes linear time, and keeps the order of items with equal keys. May move the items to another
 * array. Fails for lack of memory, and changes nothing then. */
bool rw_sort_by_key(rw_vector *vector, const rw_allocator *allocator, size_t item_size);
