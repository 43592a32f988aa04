/* These functions make maps and packs for code that does not exist. Any failure fails the test. */
#ifndef TESTS_SUPPORT_PACKS_H
#define TESTS_SUPPORT_PACKS_H

#include "tests/support/support.h"

/* A frame of this size or more has room for any slot bitmap. */
enum { BITMAP_FRAME = 144 };

/* Begins a safepoint whose slot bitmap, from the stack pointer up, is `bitmap`. */
void add_bitmap(rw_builder *builder, uint32_t offset, uint32_t bitmap);
/* Gives the body a frame that goes by the stack pointer, and destroys the builder. */
rw_map *finish_plain(rw_builder *builder, rw_body body, int32_t frame_size);

/* A *striped* body has a safepoint at each multiple of STRIPE, whose position is its offset. */
enum { STRIPE = 8 };
rw_map *striped_map(const char *name, uint32_t size);

static inline uint32_t stripe_bitmap(uintptr_t offset)
{
    return (uint32_t)(offset / STRIPE % 256 * 2 + 1);
}

/* Registers a striped body alone. */
rw_code *register_striped(rw_runtime *runtime, const char *name, uintptr_t address, uint32_t size);
/* A pack of striped bodies, `stride` bytes apart from address 0 on, named "body0" and so on. */
rw_pack_bytes striped_pack(uint32_t count, uint32_t size, uint64_t stride);

/* Destroys the packer. */
rw_pack_bytes finish_pack(rw_packer *packer);

/* The maps are stored as the same bytes. */
void assert_same_map(const rw_map *left, const rw_map *right);

/* The name of the body at `address`, or "nothing". */
const char *name_at(rw_runtime *runtime, uintptr_t address);

#endif
