/* Finds wrong maps. Before each collection it checks the roots, and notes the slots and registers
 * that point into the heap but are in no map. Most of those are dead, so none is reported until the
 * program uses a stale pointer that one of them held. For librootwalk-gc, set `verify` in
 * rw_heap_options instead. */
#ifndef ROOTWALK_VERIFY_H
#define ROOTWALK_VERIFY_H

#include <rootwalk/runtime.h>

RW_BEGIN_DECLS

typedef struct rw_verifier rw_verifier;

typedef enum rw_region {
    RW_OUTSIDE_HEAP = 0, /* a root may point there if the memory is mapped: a static object, say */
    RW_NO_OBJECT = 1,    /* in the heap, but free or vacated */
    RW_IN_OBJECT = 2,
} rw_region;

typedef struct rw_extent {
    uintptr_t reference; /* what a root holds */
    uintptr_t low, high; /* the object's bytes, header included: low <= address < high */
} rw_extent;

/* Says what a pointer, which may be any bits, points at or into; for RW_IN_OBJECT it fills in
 * `object`. A pointer just past an object, that refers to no other, should count as in it. */
typedef rw_region rw_locator(void *context, uintptr_t pointer, rw_extent *object);

/* The runtime must outlive the verifier, whose memory comes from its allocator. Its notes take
 * 2.5 MiB; when they run short, those stay that are recent or whose stale pointer is still on a
 * stack. Fails with RW_ERR_USAGE if `locate` is NULL, or RW_ERR_MEMORY. */
rw_status rw_verifier_create(rw_runtime *runtime, rw_locator *locate, void *context,
                             rw_verifier **verifier, rw_error *error);
/* Accepts NULL. */
void rw_verifier_destroy(rw_verifier *verifier);

/* Call it once before every collection, before the collector changes anything that `locate` reads,
 * from the collecting thread with the others stopped. Only this calls `locate`. It leaves the
 * program's state as it was, and takes memory for each root. Fails with
 *
 *   RW_ERR_MAP     if a root is no null, immediate or object, or is reported twice
 *   RW_ERR_STACK   if the scan and the cursor disagree, or a watermark hides a young root
 *   RW_ERR_USAGE   if a stack was scanned and not settled, a record's frame has returned, or an
 *                  interpreter has returned past its watermark without rw_interpreter_resume
 *
 * with RW_ERR_MEMORY, or as a scan does. */
rw_status rw_verify(rw_verifier *verifier, rw_error *error);

/* For the host's fault handler. If `address` lay in an object that a collection moved or freed
 * while unreported slots or registers pointed at it, this names the likeliest three in `report` and
 * returns true. Async-signal-safe; if another thread is in rw_verify, the report may be wrong. */
bool rw_verifier_explain(const rw_verifier *verifier, const void *address, rw_error *report);

RW_END_DECLS

#endif
