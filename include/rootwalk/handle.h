/* Global handles: references that C code keeps for as long as it likes, like JNI's global
 * references. Any thread may create and destroy handles, but not during a collection. */
#ifndef ROOTWALK_HANDLE_H
#define ROOTWALK_HANDLE_H

#include <rootwalk/runtime.h>

RW_BEGIN_DECLS

typedef enum rw_handle_kind {
    RW_HANDLE_STRONG = 0, /* an RW_REF root */
    RW_HANDLE_PINNED = 1, /* an RW_PINNED root: native code may use the object's address */
    RW_HANDLE_WEAK = 2,   /* not a root: the collector clears it when the object dies */
} rw_handle_kind;

/* `*slot` is the object's address or 0. A managed thread may read and write `*slot`, but writes a
 * tracked handle by rw_handle_store: see <rootwalk/tracked.h>. */
typedef struct rw_handle {
    rw_word *slot;
    uint64_t generation; /* for the library's use */
} rw_handle;

/* Makes a handle to `object`, which may be 0. The rw_handle struct may be copied.
 * Fails with RW_ERR_USAGE for an unknown kind, or with RW_ERR_MEMORY. */
rw_status rw_handle_create(rw_runtime *runtime, rw_handle_kind kind, uintptr_t object,
                           rw_handle *handle, rw_error *error);

/* Frees the handle's slot. Accepts a handle that is all zeros. Fails with RW_ERR_USAGE if the
 * handle has been destroyed already, even if a newer handle now has its slot. */
rw_status rw_handle_destroy(rw_runtime *runtime, rw_handle handle, rw_error *error);

RW_END_DECLS

#endif
