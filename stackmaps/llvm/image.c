/* Looks addresses up in the segments of loaded images. */
#include "stackmaps/llvm/image.h"

#include "base/hash.h"

/* Whether one segment with these flags holds all the bytes. `address` is as in the file. */
static bool contains(const rw_image *image, uint64_t address, uint64_t size, uint32_t flags)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
            size <= segment->p_memsz && address - segment->p_vaddr <= segment->p_memsz - size)
            return true;
    }
    return false;
}

typedef struct search {
    uintptr_t address;
    uint32_t flags;
    rw_image *image;
} search;

static bool try_image(void *context, const rw_image *image)
{
    const search *wanted = context;
    *wanted->image = *image;
    return contains(image, wanted->address - image->bias, 1, wanted->flags);
}

rw_status rw_image_find(const void *address, rw_image *image, rw_error *error)
{
    if (rw_os_each_image(try_image, &(search){(uintptr_t)address, 0, image}))
        return RW_OK;
    return rw_fail(error, RW_ERR_USAGE,
                   "neither the program nor a shared object contains the address %p; pass that of "
                   "one of its functions, or use rw_llvm_register for a JIT's code",
                   address);
}

bool rw_is_loaded_code(const void *address)
{
    return rw_os_each_image(try_image, &(search){(uintptr_t)address, PF_X, &(rw_image){0}});
}

bool rw_image_has_bytes(const rw_image *image, uint64_t address, rw_bytes bytes)
{
    return contains(image, address, bytes.left, PF_R) &&
           memcmp((const void *)(image->bias + address), bytes.at, bytes.left) == 0;
}

bool rw_image_matches(const rw_image *image, const rw_fingerprint *fingerprint)
{
    const void *bytes = (const void *)(image->bias + fingerprint->address);
    return fingerprint->size && contains(image, fingerprint->address, fingerprint->size, PF_R) &&
           rw_hash(RW_HASH_SEED, bytes, fingerprint->size) == fingerprint->hash;
}
