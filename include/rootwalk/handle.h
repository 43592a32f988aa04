/* Global handles: references that C code keeps for as long as it likes.
 * Any thread may create and destroy them, but not during a collection. */
#ifndef ROOTWALK_HANDLE_H
#define ROOTWALK_HANDLE_H

#include <rootwalk/runtime.h>

RW_BEGIN_DECLS

typedef enum rw_handle_kind {
    RW_HANDLE_STRONG = 0, /* an RW_REF root */
    RW_HANDLE_PINNED = 1, /* an RW_PINNED root: native code may use the object's address */
    RW_HANDLE_WEAK = 2,   /* no root: the collector clears it when the object dies */
} rw_handle_kind;

/* `*slot` is the object's address or 0. Managed code may read and write it. */
typedef struct rw_handle {
    rw_word *slot;
    uint64_t generation; /* the library's */
} rw_handle;

/* `object` may be 0. The handle may be copied. Fails with RW_ERR_USAGE for an unknown kind, or
 * RW_ERR_MEMORY. */
rw_status rw_handle_create(rw_runtime *runtime, rw_handle_kind kind, uintptr_t object,
                           rw_handle *handle, rw_error *error);

/* Accepts a handle of zeros. Fails with RW_ERR_USAGE if it was destroyed already, even if its slot
 * has been used again. */
rw_status rw_handle_destroy(rw_runtime *runtime, rw_handle handle, rw_error *error);

RW_END_DECLS

#endif
