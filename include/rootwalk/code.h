/* Registers compiled code with a runtime, so that a walk can get from a return address to its stack
 * map. Any thread may register and unregister code while other threads walk stacks. */
#ifndef ROOTWALK_CODE_H
#define ROOTWALK_CODE_H

#include <rootwalk/map.h>
#include <rootwalk/runtime.h>

RW_BEGIN_DECLS

/* A registered body. The runtime owns it. */
typedef struct rw_code rw_code;

/* Makes `map` describe the code at `start`, and gives the registered body in `*code`, unless `code`
 * is NULL. The runtime copies what it needs, so the map may be destroyed at once.
 * Fails with RW_ERR_OVERLAP if another body has one of the addresses, RW_ERR_LIMIT if an address is
 * 2^48 or above, or RW_ERR_MEMORY. */
rw_status rw_code_register(rw_runtime *runtime, const void *start, const rw_map *map,
                           rw_code **code, rw_error *error);

/* Removes a body. No stack may still have a frame of `code`: see rw_code_on_stacks. Cannot fail.
 * Accepts NULL. */
void rw_code_unregister(rw_runtime *runtime, rw_code *code);

/* Gives the body its table of references: `count` slots from which the code loads heap constants
 * and the like. The slots are roots until the body is unregistered. The host still owns the table,
 * which must be writable. It must share no slot with another table or root set, or a collection
 * would update that slot twice.
 * Neither this call nor unregistering a body that has a table may overlap a collection.
 * Fails with RW_ERR_USAGE if the body has a table already, and as rw_globals_add does. */
rw_status rw_code_set_roots(rw_runtime *runtime, rw_code *code, void *slots, size_t count,
                            rw_type type, rw_error *error);

/* Returns the body that contains `address`, or NULL. Takes no lock, and is async-signal-safe. The
 * host must keep other threads from unregistering the body while it uses the result. */
rw_code *rw_code_find(rw_runtime *runtime, const void *address);

/* A body's name and address. Any thread may ask while the body is registered, and the name lasts
 * that long. Async-signal-safe. */
const char *rw_code_name(const rw_code *code);
const void *rw_code_start(const rw_code *code);

/* Each body has one pointer for the host's use, which is NULL at first. Set it before the code
 * runs; any thread may then read it while the body is registered. */
void rw_code_set_context(rw_code *code, void *context);
void *rw_code_context(const rw_code *code);

/* Tells the host which bodies are not safe to unregister. Calls `each` for the body of every
 * compiled frame on every stack, and for every body to which a prepared rewrite will move frames. A
 * body may be listed many times. The threads must be stopped. Fails as rw_scan_stack does. */
rw_status rw_code_on_stacks(rw_runtime *runtime, void (*each)(void *context, const rw_code *code),
                            void *context, rw_error *error);

/* Bytes that the runtime holds for its registered code: what it has requested from the allocator,
 * and the bytes of its packs, which may be mapped files. */
typedef struct rw_code_memory {
    size_t total;
    size_t cold; /* the part that no scan reads: names, positions, values, rules and shapes */
    uint64_t reserved[4];
} rw_code_memory;

/* Any thread may call this. */
rw_code_memory rw_code_memory_of(rw_runtime *runtime);

RW_END_DECLS

#endif
