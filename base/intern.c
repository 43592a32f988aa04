#include "base/intern.h"

#include "base/checksum.h"

#include <string.h>

bool rw_intern(rw_interner *interner, const rw_allocator *allocator, const void *bytes, size_t size,
               uint32_t *number)
{
    const size_t in_words = size - size % sizeof(uint64_t);
    uint64_t key = rw_checksum_short(bytes, in_words);
    if (in_words < size)
        key = rw_hash(key, (const char *)bytes + in_words, size - in_words);
    const uint32_t *ends = interner->entries.items;
    for (const rw_hash_entry *at = NULL; (at = rw_hash_find(&interner->numbers, key, at));) {
        *number = (uint32_t)at->value - 1;
        uint32_t start = *number ? ends[*number - 1] : 0;
        if (ends[*number] - start == size &&
            (!size || memcmp((char *)interner->bytes.items + start, bytes, size) == 0))
            return true;
    }
    *number = interner->entries.count;
    return rw_vector_append(&interner->bytes, allocator, bytes, size, 1) &&
           rw_vector_append(&interner->entries, allocator, &interner->bytes.count, 1,
                            sizeof *ends) &&
           rw_hash_add(&interner->numbers, allocator, key, interner->entries.count);
}

void rw_interner_free(rw_interner *interner, const rw_allocator *allocator)
{
    rw_vector_free(&interner->bytes, allocator, 1);
    rw_vector_free(&interner->entries, allocator, sizeof(uint32_t));
    rw_hash_clear(&interner->numbers, allocator);
}
