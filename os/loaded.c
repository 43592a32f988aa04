/* The part of os.h that finds a loaded ELF object from a signal handler. */
#include "os/os.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

rw_bytes rw_os_segment(const rw_loaded_object *object, size_t index, bool only_constant)
{
    const Elf64_Phdr *segment = &object->segments[index];
    bool is_wanted = segment->p_type == PT_LOAD && segment->p_flags & PF_R &&
                     !(only_constant && segment->p_flags & PF_W);
    return (rw_bytes){(const uint8_t *)(object->bias + segment->p_vaddr),
                      is_wanted ? segment->p_filesz : 0, false};
}

/* Sets the object's extent and `header` from its segments. */
static void measure(rw_loaded_object *object)
{
    uintptr_t low = UINTPTR_MAX, high = 0;
    for (size_t i = 0; i < object->segment_count; i++) {
        rw_bytes segment = rw_os_segment(object, i, false);
        uintptr_t start = (uintptr_t)segment.at, end = start + segment.left;
        low = segment.left && start < low ? start : low;
        high = segment.left && end > high ? end : high;
        if (object->segments[i].p_type == PT_GNU_EH_FRAME)
            object->header = segment.at;
    }
    if (low < high)
        object->extent = (rw_bytes){(const uint8_t *)low, high - low, false};
}

static void find_programs_segments(rw_loaded_object *object)
{
    object->segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    object->segment_count = getauxval(AT_PHNUM);
}

/* An object's first segment begins with its ELF header, unless a linker script says otherwise. */
static void find_segments(rw_loaded_object *object, const Elf64_Ehdr *header)
{
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > getauxval(AT_PAGESZ))
        return;
    object->segments = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
    object->segment_count = header->e_phnum;
}

#ifdef DLFO_EH_SEGMENT_TYPE /* glibc 2.35 and later */

bool rw_os_find_object(uintptr_t address, rw_loaded_object *object)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    size_t size = (uintptr_t)found.dlfo_map_end - (uintptr_t)found.dlfo_map_start;
    *object = (rw_loaded_object){.extent = {found.dlfo_map_start, size, false},
                                 .header = found.dlfo_eh_frame,
                                 .bias = found.dlfo_link_map->l_addr};
    if (found.dlfo_link_map->l_name[0]) {
        find_segments(object, found.dlfo_map_start);
    } else {
        /* If the program is static, or has gaps between its segments, glibc gives the extent of
         * only one segment, and the unwind tables may be in another. */
        find_programs_segments(object);
        measure(object);
    }
    return true;
}

#else

/* The linker defines it at the ELF header of the object that this code is part of. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern const Elf64_Ehdr __ehdr_start __attribute__((weak, visibility("hidden")));

/* `place` is where the segment of this type that comes first in the object has been loaded. */
static bool contains(rw_loaded_object *object, uint32_t type, const void *place, uintptr_t address)
{
    for (size_t i = object->segment_count; i-- > 0;)
        if (object->segments[i].p_type == type)
            object->bias = (uintptr_t)place - object->segments[i].p_vaddr;
    measure(object);
    return address - (uintptr_t)object->extent.at < object->extent.left;
}

/* dl_iterate_phdr takes the loader's lock, so only two objects can be found: the one that holds
 * librootwalk, and the program. A static program may have no PT_PHDR, but it is the first too. */
bool rw_os_find_object(uintptr_t address, rw_loaded_object *object)
{
    *object = (rw_loaded_object){0};
    find_segments(object, &__ehdr_start);
    if (contains(object, PT_LOAD, &__ehdr_start, address))
        return true;
    *object = (rw_loaded_object){0};
    find_programs_segments(object);
    return contains(object, PT_PHDR, object->segments, address);
}

#endif
