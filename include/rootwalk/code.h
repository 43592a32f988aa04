/* Ties maps to addresses. Any thread may register and unregister while others walk. */
#ifndef ROOTWALK_CODE_H
#define ROOTWALK_CODE_H

#include <rootwalk/map.h>
#include <rootwalk/runtime.h>

RW_BEGIN_DECLS

typedef struct rw_code rw_code;

/* Makes `map` describe the code at `start`. The runtime copies what it needs, so the map may be
 * destroyed at once. `code` may be NULL. Fails with RW_ERR_OVERLAP if an address is taken,
 * RW_ERR_LIMIT if one is 2^48 or above, or RW_ERR_MEMORY. */
rw_status rw_code_register(rw_runtime *runtime, const void *start, const rw_map *map,
                           rw_code **code, rw_error *error);

/* No stack may still have a frame of `code`. Cannot fail. Accepts NULL. */
void rw_code_unregister(rw_runtime *runtime, rw_code *code);

/* Gives the body its table of references, such as constants, which the code loads from there.
 * They are roots until it is unregistered. The table stays the host's, must be writable, and must
 * share no slot with another table or root set, or that slot would be updated twice.
 * Neither this call nor unregistering such a body may overlap a collection.
 * Fails with RW_ERR_USAGE if the body has a table already, or RW_ERR_MEMORY. */
rw_status rw_code_set_roots(rw_runtime *runtime, rw_code *code, void *slots, size_t count,
                            rw_type type, rw_error *error);

/* The body that contains `address`, or NULL. Takes no lock; async-signal-safe. The result
 * lasts until it is unregistered, which the host must keep other threads from doing meanwhile. */
rw_code *rw_code_find(rw_runtime *runtime, const void *address);

/* For any thread, while the body is registered; the name lasts that long. Async-signal-safe. */
const char *rw_code_name(const rw_code *code);
const void *rw_code_start(const rw_code *code);

/* A pointer of the host's, NULL at first. Set it before the code runs; any thread may then read
 * it, while the body is registered. */
void rw_code_set_context(rw_code *code, void *context);
void *rw_code_context(const rw_code *code);

/* Calls `each` for the body of every compiled frame on every stack, so the host can tell what is
 * safe to unregister; and for those that a prepared rewrite is to move frames to. The threads must
 * be stopped. Fails as a scan does. */
rw_status rw_code_on_stacks(rw_runtime *runtime, void (*each)(void *context, const rw_code *code),
                            void *context, rw_error *error);

/* Bytes that the runtime holds for its registered code, as requested from the allocator. */
typedef struct rw_code_memory {
    size_t total;
    size_t cold; /* the part of the total that is names, positions, values and rules */
    uint64_t reserved[4];
} rw_code_memory;

/* For any thread. */
rw_code_memory rw_code_memory_of(rw_runtime *runtime);

RW_END_DECLS

#endif
