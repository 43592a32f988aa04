/* librootwalk-gc: a generational moving collector for the roots of one runtime.
 * Any number of attached threads may use a heap, each with a mutator of its own; a collection
 * stops the world. If threads are not attached, one at a time may. An attached thread must be
 * managed, except for the functions that say "any thread". A call that may collect needs about
 * 20 KiB of stack, on a fiber too.
 *
 *                  +---------------------------+
 *                  | length:32 class:24 gc:8   |  the header, one word
 *     reference -> +---------------------------+
 *                  | fields                    |  rw_layout.field_count words
 *                  | elements                  |  length * rw_layout.element_size bytes
 *                  +---------------------------+
 *
 * Objects are aligned to 8. The header's low byte is the collector's, and changes at any time.
 * References that point outside the heap are left alone.
 * The rules in <rootwalk/rootwalk.h> apply here. To run compiled code, include that too. */
#ifndef ROOTWALK_GC_H
#define ROOTWALK_GC_H

#include <rootwalk/scan.h>
#include <sys/types.h>

RW_BEGIN_DECLS

typedef struct rw_heap rw_heap;

enum {
    RW_MAX_CLASSES = 1 << 24,      /* in one heap */
    RW_MAX_FIELDS = 1 << 24,       /* in one layout */
    RW_MAX_ELEMENT_SIZE = 1 << 24, /* bytes */
    RW_MAX_SMALL_OBJECT = 1 << 15, /* bytes, header included; a bigger object is large */
};

#define RW_MAX_HEAP_SIZE ((size_t)1 << 40)

/* Under stress, every allocation and rw_heap_stress collects, and vacated memory is made
 * unreadable, so that a stale pointer faults at once. */
typedef enum rw_stress {
    RW_STRESS_OFF = 0,
    RW_STRESS_MIXED = 1, /* minor or full, by the seed */
    RW_STRESS_FULL = 2,  /* every object that is not pinned moves every time, large ones too */
} rw_stress;

typedef enum rw_collection { RW_COLLECT_MINOR = 0, RW_COLLECT_FULL = 1 } rw_collection;
typedef enum rw_heap_event { RW_BEFORE_COLLECTION = 0, RW_AFTER_COLLECTION = 1 } rw_heap_event;

/* Zeros give the defaults. */
typedef struct rw_heap_options {
    /* Bytes of objects, young, old and large together. Address space for it is reserved at once.
     * The default is 16 GiB, or 1 GiB under stress, halved until the system grants that. */
    size_t limit;
    size_t nursery_size; /* bytes, raised to RW_MAX_SMALL_OBJECT if less; the default is 8 MiB */
    rw_stress stress;
    uint64_t seed;
    /* Called with the world stopped and the stacks settled. It may walk them, but not allocate,
     * collect or store a reference. The events come in pairs, around a failed collection too. */
    void (*observe)(void *context, rw_heap_event event, rw_collection collection);
    /* Called in a collection, or by rw_heap_destroy, for the fiber of each object that has died.
     * The heap then destroys the stack, and touches its memory no more; so the host may free that
     * here, but not allocate, collect or adopt. */
    void (*release_fiber)(void *context, rw_stack *stack);
    void *context;            /* for those two, which may be NULL */
    uint32_t stop_timeout_ms; /* for rw_world_stop; by default there is none */
    /* Minor collections then skip the frames and fibers that have not run since the last one. The
     * host must keep the rules in <rootwalk/watermark.h>. */
    bool uses_watermarks;
    /* Runs rw_verify before each collection, which then fails if that does. Use it with stress, and
     * with a fault handler that calls rw_heap_explain. It may read the whole heap each time. */
    bool verify;
    uint64_t reserved[8];
} rw_heap_options;

/* Metadata comes from the runtime's allocator, and so do large objects except under stress.
 * The runtime must outlive the heap, and have no other. Copies `options`, which may be NULL.
 * Fails with RW_ERR_LIMIT or RW_ERR_MEMORY; or with RW_ERR_USAGE for an unknown `stress`, or if the
 * runtime's format has its tags in bits that an address aligned to 8 may need. */
rw_status rw_heap_create(rw_runtime *runtime, const rw_heap_options *options, rw_heap **heap,
                         rw_error *error);
/* Frees every object and mutator, and releases every adopted fiber that is not active. Roots and
 * handles are left as they are. No other thread may be using the heap. Accepts NULL. */
void rw_heap_destroy(rw_heap *heap);

/* One kind of object. Fields are words, and RW_NARROW is not supported. */
typedef struct rw_layout {
    uint32_t field_count;
    const rw_type *fields;
    uint32_t element_size;       /* bytes: 0 if it has no elements, 8 if they can be references */
    const rw_type *element_type; /* must be given if they have a size */
    /* Field 0, an RW_INT, is NULL or the stack that rw_heap_adopt_fiber put there. The host may set
     * it to NULL, and must then destroy that stack itself before the next collection. */
    bool owns_fiber;
    uint64_t reserved[4];
} rw_layout;

/* A layout as one heap knows it. It may be copied, and is for that heap only. */
typedef struct rw_class {
    uint32_t id; /* 0 for the first layout defined, then 1, and so on */
    uint32_t element_size;
    size_t size; /* bytes of an object of length 0, header included */
    uint64_t reserved[1];
} rw_class;

/* Copies the layout. For any thread. Fails with RW_ERR_USAGE, RW_ERR_LIMIT or RW_ERR_MEMORY. */
rw_status rw_heap_define(rw_heap *heap, const rw_layout *layout, rw_class *defined,
                         rw_error *error);

/* What allocates. The fields are public so that a JIT can inline what rw_allocate and
 * rw_write_barrier do. A collection may change any of them. */
typedef struct rw_mutator {
    /* Zeroed memory to allocate from: always too small for a large object, empty under stress. */
    uintptr_t cursor, limit;
    uintptr_t young_start, young_size;
} rw_mutator;

/* The heap owns the mutator. One thread at a time may use it. This and the next are for any thread.
 * Fails with RW_ERR_MEMORY. */
rw_status rw_mutator_create(rw_heap *heap, rw_mutator **mutator, rw_error *error);

/* The heap keeps its memory for the next mutator. Accepts NULL. */
void rw_mutator_destroy(rw_mutator *mutator);

/* Makes an owned fiber part of `object`, whose layout has `owns_fiber`: what its frames refer to
 * lives as long as the object does, and the heap destroys it, though never while it is active.
 * Call it before the fiber first runs. Does not collect. Fails with RW_ERR_USAGE if the object
 * cannot own a fiber or has one, as rw_fiber_adopt does, or with RW_ERR_MEMORY. */
rw_status rw_heap_adopt_fiber(rw_heap *heap, void *object, rw_stack *stack, rw_error *error);

/* For a JIT: where the parts of the header are. The collector's bits are the lowest. */
enum { RW_HEADER_OFFSET = -8, RW_LENGTH_OFFSET = -4, RW_HEADER_GC_BITS = 0xff };

/* That of a new object. This and rw_object_size are for any thread, and async-signal-safe. */
static inline rw_word rw_object_header(const rw_class *of, uint32_t length)
{
    return (rw_word)length << 32 | (rw_word)of->id << 8;
}

/* Only for the functions below. */
typedef uint32_t __attribute__((may_alias)) rw_half_word;

/* What this and the next return never changes, and they need no lock. */
static inline uint32_t rw_object_length(const void *object)
{
    return ((const rw_half_word *)object)[-1];
}

static inline uint32_t rw_object_class_id(const void *object)
{
    /* Another thread's write barrier may be changing the collector's bits. */
    return __atomic_load_n((const rw_half_word *)object - 2, __ATOMIC_RELAXED) >> 8;
}

/* Bytes, header included. */
static inline size_t rw_object_size(const rw_class *of, uint32_t length)
{
    return of->size + (((size_t)length * of->element_size + 7) & ~(size_t)7);
}

/* The same as rw_allocate, but not inline. It may be called whether or not there is room, so it is
 * the function for compiled code to call through rw_exit_stub. */
void *rw_allocate_slow(rw_mutator *mutator, const rw_class *of, uint32_t length, rw_error *error);

/* Returns a zeroed object, and may collect first. Returns NULL on RW_ERR_HEAP_FULL, RW_ERR_MEMORY
 * or a failed collection; the heap is then intact, though objects may have moved. A class of
 * another heap gives RW_ERR_USAGE, but only under stress is that sure to be noticed.
 * Until the next collection, stores into the new object need no barrier. */
static inline void *rw_allocate(rw_mutator *mutator, const rw_class *of, uint32_t length,
                                rw_error *error)
{
    size_t size = rw_object_size(of, length);
    if (__builtin_expect(size > mutator->limit - mutator->cursor, 0))
        return rw_allocate_slow(mutator, of, length, error);
    rw_word *header = (rw_word *)mutator->cursor;
    mutator->cursor += size;
    *header = rw_object_header(of, length);
    return header + 1;
}

/* The slow path of rw_write_barrier. It never collects and cannot fail, so compiled code calls it
 * directly, without an exit stub. */
void rw_remember(rw_mutator *mutator, void *object, const void *slot);

/* Call it after storing a reference to `target` in `slot`, a field or element of `object`, with no
 * safepoint in between. `object` must be in the heap: not static, and not in a frame.
 * For a tagged slot, `target` is the address without its tag; a false alarm is harmless. */
static inline void rw_write_barrier(rw_mutator *mutator, void *object, const void *slot,
                                    const void *target)
{
    if ((uintptr_t)target - mutator->young_start < mutator->young_size &&
        (uintptr_t)object - mutator->young_start >= mutator->young_size)
        rw_remember(mutator, object, slot);
}

/* A safepoint. A minor collection may turn into a full one. Fails as rw_world_stop, rw_scan and
 * rw_verify do; with RW_ERR_USAGE for an unknown `collection`, in one of the heap's callbacks, or
 * if it meets an RW_NARROW root; with RW_ERR_HEAP_FULL if pinned objects leave no room for the
 * rest; or with RW_ERR_MEMORY. It has then moved nothing, though another thread may have. */
rw_status rw_heap_collect(rw_heap *heap, rw_collection collection, rw_error *error);

/* Call it at polls and resolves. It collects under stress, and fails as rw_heap_collect does;
 * otherwise it does nothing, not even poll. */
rw_status rw_heap_stress(rw_heap *heap, rw_error *error);

/* As rw_fork, at a moment when no other thread is using the heap either. A safepoint. After a plain
 * fork that came at another moment, allocations and collections in the child fail with
 * RW_ERR_USAGE.
 */
rw_status rw_heap_fork(rw_heap *heap, pid_t *child, rw_error *error);

/* As rw_verifier_explain, for a heap with `verify`; otherwise false. For any thread, and
 * async-signal-safe. */
bool rw_heap_explain(const rw_heap *heap, const void *address, rw_error *report);

typedef struct rw_heap_stats {
    uint64_t minor_collections, full_collections; /* those that succeeded */
    uint64_t moving_collections;                  /* of those, the ones that moved an object */
    uint64_t objects_moved;
    uint64_t bytes_allocated;
    size_t bytes_used;      /* by objects now, dead ones included */
    size_t bytes_committed; /* memory that the heap holds now */
    rw_scan_stats scan;     /* each collection's roots, once */
    uint64_t reserved[8];
} rw_heap_stats;

/* For any thread. What is left of other threads' buffers counts as allocated and used. */
rw_heap_stats rw_heap_stats_of(const rw_heap *heap);

RW_END_DECLS

#endif
