/* Finds an address's frame description entry (FDE): by the table in .eh_frame_hdr if the object has
 * one, and otherwise by searching its read-only segments. */
#include "roots/profile/find_fde.h"

#include "base/compiler.h"

/* Addresses that differ only in this many low bits share a hint. */
enum { HINT_BITS = 5 };

rw_bytes rw_loaded_segment(const rw_loaded_object *object, uintptr_t address)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        rw_bytes segment = rw_os_segment(object, i, false);
        if (address - (uintptr_t)segment.at < segment.left)
            return segment;
    }
    return (rw_bytes){0};
}

/* Words in the middle of an entry can look like an FDE. A true FDE is reached from its CIE by
 * skipping whole entries. `words` has been parsed as an FDE, so its CIE lies in the same
 * segment. */
RW_UNSANITIZED static bool begins_entry(const int32_t *words)
{
    uintptr_t at = (uintptr_t)&words[1] - (uint32_t)words[1];
    while (at < (uintptr_t)words) {
        uint32_t length;
        __builtin_memcpy(&length, (const void *)at, sizeof length);
        at += sizeof length + length;
    }
    return at == (uintptr_t)words;
}

/* Nothing in memory says where .eh_frame begins, so this searches for the FDE itself, and returns
 * its address or 0. An FDE's words are a length, the distance to its CIE, the distance to its code,
 * and the code's size; in large programs the last two take two words each. Only a candidate that
 * seems to cover `address` is parsed, so other entries may be of any kind. The search runs
 * backwards, since most linkers put the section near its segment's end. */
RW_UNSANITIZED static uintptr_t search(rw_bytes segment, uintptr_t address, rw_fde *fde)
{
    enum { START = 2, SIZE, WIDE_SIZE, WORDS };
    const uintptr_t first = ((uintptr_t)segment.at + 3) & ~(uintptr_t)3;
    const uintptr_t end = (uintptr_t)segment.at + segment.left;
    for (size_t left = end > first ? (end - first) / sizeof(int32_t) : 0; left >= WORDS; left--) {
        const int32_t *words = (const int32_t *)first + left - WORDS;
        uintptr_t offset = address - (uintptr_t)&words[START] - (uintptr_t)words[START];
        if ((offset < (uint32_t)words[SIZE] || offset < (uint32_t)words[WIDE_SIZE]) &&
            rw_eh_frame_read(segment, (uintptr_t)words, address, fde) && begins_entry(words))
            return (uintptr_t)words;
    }
    return 0;
}

bool rw_loaded_fde(const rw_loaded_object *object, rw_fde_hints *hints, uintptr_t address,
                   rw_fde *fde)
{
    uintptr_t entry = 0;
    if (rw_eh_frame_look_up(object->extent, object->header, address, &entry))
        return rw_eh_frame_read(object->extent, entry, address, fde);

    atomic_uintptr_t *hint = &hints->entries[(address >> HINT_BITS) % RW_FDE_HINTS];
    entry = atomic_load_explicit(hint, memory_order_relaxed);
    if (rw_eh_frame_read(rw_loaded_segment(object, entry), entry, address, fde))
        return true;
    for (size_t i = object->segment_count; i-- > 0;) {
        entry = search(rw_os_segment(object, i, true), address, fde);
        if (entry) {
            atomic_store_explicit(hint, entry, memory_order_relaxed);
            return true;
        }
    }
    return false;
}
