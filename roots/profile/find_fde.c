#include "roots/profile/find_fde.h"

#include "arch/kernels.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

/* Addresses that differ only in this many low bits share a hint. */
enum { HINT_BITS = 5 };

static rw_bytes bytes_of(const rw_loaded_object *object, const Elf64_Phdr *segment)
{
    bool is_readable = segment->p_type == PT_LOAD && segment->p_flags & PF_R;
    return (rw_bytes){(const uint8_t *)(object->bias + segment->p_vaddr),
                      is_readable ? segment->p_filesz : 0, false};
}

/* If the program is static, or has gaps between its segments, the C library gives the extent of
 * only one segment, and the unwind tables may be in another. */
static void describe_program(rw_loaded_object *object)
{
    object->segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    object->segment_count = getauxval(AT_PHNUM);
    uintptr_t low = UINTPTR_MAX, high = 0;
    for (size_t i = 0; i < object->segment_count; i++) {
        rw_bytes segment = bytes_of(object, &object->segments[i]);
        uintptr_t start = (uintptr_t)segment.at, end = start + segment.left;
        low = segment.left && start < low ? start : low;
        high = segment.left && end > high ? end : high;
    }
    if (low < high)
        object->extent = (rw_bytes){(const uint8_t *)low, high - low, false};
}

/* A library's first segment begins with its ELF header, unless a linker script says otherwise. */
static void describe_library(rw_loaded_object *object)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->extent.at;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > getauxval(AT_PAGESZ))
        return;
    object->segments = (const Elf64_Phdr *)(object->extent.at + header->e_phoff);
    object->segment_count = header->e_phnum;
}

bool rw_loaded_object_at(uintptr_t address, rw_loaded_object *object)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    size_t size = (uintptr_t)found.dlfo_map_end - (uintptr_t)found.dlfo_map_start;
    *object = (rw_loaded_object){.extent = {found.dlfo_map_start, size, false},
                                 .header = found.dlfo_eh_frame,
                                 .bias = found.dlfo_link_map->l_addr};
    if (found.dlfo_link_map->l_name[0])
        describe_library(object);
    else
        describe_program(object);
    return true;
}

rw_bytes rw_loaded_segment(const rw_loaded_object *object, uintptr_t address)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        rw_bytes segment = bytes_of(object, &object->segments[i]);
        if (address - (uintptr_t)segment.at < segment.left)
            return segment;
    }
    return (rw_bytes){0};
}

/* Words inside an entry can read as an FDE. A true one is reached from its CIE by whole entries.
 * `words` has been read as an FDE, so its CIE lies in the same segment. */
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

/* Nothing in memory says where .eh_frame begins, so this looks for the FDE itself. Its words are a
 * length, the distance to its CIE, the distance to its code, and the size of that; the last two
 * take two words each in large programs. Only what seems to cover `address` is parsed, so other
 * entries may be of any kind. Most linkers put the section near its segment's end. */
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
        const Elf64_Phdr *segment = &object->segments[i];
        entry = segment->p_flags & PF_W ? 0 : search(bytes_of(object, segment), address, fde);
        if (entry) {
            atomic_store_explicit(hint, entry, memory_order_relaxed);
            return true;
        }
    }
    return false;
}
