/* A *pack* holds the maps of many bodies, with their index already built. A runtime uses it where
 * it lies, so it can be mapped read-only and shared between processes, and registering it allocates
 * and decodes nothing for each body. Stored, a pack is a map file of version 2: see
 * docs/map-format.md.
 *
 * This is for code that is compiled ahead of time. <rootwalk/llvm.h> makes and registers packs for
 * LLVM's output, so its hosts need nothing here. */
#ifndef ROOTWALK_PACK_H
#define ROOTWALK_PACK_H

#include <rootwalk/code.h>

RW_BEGIN_DECLS

/* Says which build of a binary a pack is for. librootwalk only stores it. librootwalk-llvm gives
 * the address in the file, the size and the hash of the build ID's note, or else of all the code.
 */
typedef struct rw_fingerprint {
    uint64_t address, size, hash;
} rw_fingerprint;

/* A pack's bytes, which lie at a multiple of 8 and must not change until they are released. */
typedef struct rw_pack_bytes {
    const uint8_t *start;
    size_t size;
    const char *name; /* for messages, or NULL; borrowed only for the call */
    /* Gives the bytes back to their owner, or is NULL. It may be called on any thread that
     * registers or unregisters code, and must not call the library. */
    void (*release)(const struct rw_pack_bytes *bytes);
    void *context;
    uint64_t reserved[3];
} rw_pack_bytes;

/* Puts a pack together. */
typedef struct rw_packer rw_packer;

/* `allocator` may be NULL. Returns NULL for lack of memory, which the other functions accept and
 * report. */
rw_packer *rw_packer_create(const rw_allocator *allocator);
void rw_packer_destroy(rw_packer *packer);

/* Adds the body at `address`, which counts from wherever the pack will be registered. Bodies may
 * come in any order, but ascending is quickest. Copies what it needs of the map. Fails with
 * RW_ERR_LIMIT if an address is 2^48 or above. After RW_ERR_MEMORY, which is also given if any one
 * part of the pack would reach 4 GiB, the packer can only be destroyed. */
rw_status rw_packer_add(rw_packer *packer, uint64_t address, const rw_map *map, rw_error *error);

/* Makes a pack of the bodies so far, in memory from the packer's allocator. The caller registers or
 * releases `*bytes`. `fingerprint` may be NULL, for zeros. Fails with RW_ERR_OVERLAP if two bodies
 * share an address. */
rw_status rw_packer_finish(rw_packer *packer, const rw_fingerprint *fingerprint,
                           rw_pack_bytes *bytes, rw_error *error);

/* A registered pack. The runtime owns it. */
typedef struct rw_pack rw_pack;

/* Validates the pack, and registers all of its bodies or none, each at its address plus `bias`,
 * which is a multiple of 4,096. They then behave as if rw_code_register had been called for each.
 * If `pack` is NULL, the pack is unregistered with its last body. Safe on any bytes. The call takes
 * the bytes over. It releases them at once if it fails, and otherwise after the pack is
 * unregistered, when no other thread can be reading them; at the latest with the runtime. Fails
 * with RW_ERR_CORRUPT, RW_ERR_VERSION, RW_ERR_USAGE, and as rw_code_register does. */
rw_status rw_pack_register(rw_runtime *runtime, uintptr_t bias, const rw_pack_bytes *bytes,
                           rw_pack **pack, rw_error *error);

/* Unregisters each of the pack's bodies that is still registered, as rw_code_unregister would. */
void rw_pack_unregister(rw_runtime *runtime, rw_pack *pack);

/* Validates the pack, and gives `take` each of its maps as it was added, unless `take` is NULL. A
 * map lasts only for that call, and a failure there ends the series. Does not release the bytes.
 * Fails as `take` does, and with RW_ERR_CORRUPT, RW_ERR_VERSION, RW_ERR_USAGE or RW_ERR_MAP. */
rw_status rw_pack_read(const rw_allocator *allocator, const rw_pack_bytes *bytes,
                       rw_status (*take)(void *context, uint64_t address, const rw_map *map,
                                         rw_error *error),
                       void *context, rw_error *error);

RW_END_DECLS

#endif
