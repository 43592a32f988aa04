/* The fixture gives a test a runtime, a stack, room for code, and numbered objects. */
#ifndef TESTS_SUPPORT_FIXTURE_H
#define TESTS_SUPPORT_FIXTURE_H

#include "tests/support/function.h"

enum { OBJECTS = 1024, OBJECT_SIZE = 32 };

typedef enum tagging { LOW_BITS, NAN_BOXED, TAGGINGS } tagging;

typedef enum updating {
    AT_ONCE,
    QUEUED,      /* after the scan */
    SECOND_PASS, /* in a second scan, as a compactor does */
    TWO_RANGES,  /* half the objects in one scan, half in another */
    YOUNG_ONLY,  /* only the lower half of the objects is asked for, and moves */
    UPDATINGS,
} updating;

/* How register_body registers. INTERLEAVED packs the first body, the third, and so on. */
typedef enum packing { ALONE, PACKED, INTERLEAVED, PACKINGS } packing;

typedef struct test_fixture {
    test_allocator allocator;
    rw_runtime *runtime;
    rw_stack *stack;
    code_buffer code;
    tagging tagging;
    updating updating;
    packing packing;
    uint32_t body_count;
    rw_packer *packer; /* has the bodies that wait for seal_code */
    rw_pack *pack;     /* the latest that seal_code has registered */
    /* What the runtime's handlers call. */
    void (*deoptimize)(rw_stack *stack, rw_deopt *deopt, rw_result *result);
    void (*frame_popped)(rw_stack *stack, void *context, rw_result *result);
    void (*before_settling)(void); /* for `collect` to call, if set */
    size_t updates;                /* of slots */
    rw_scan_stats stats;           /* of the last scan */
} test_fixture;

extern test_fixture fixture;

void open_fixture(tagging chosen);
/* Checks that nothing leaks. */
void close_fixture(void);
/* A case whose tests each get a fixture with LOW_BITS. */
TCase *add_fixture_case(Suite *suite, const char *name);
/* Adds a case once for each way to sign return addresses. It must be the last of its suite. */
void add_for_each_signing(Suite *suite, const char *name, TCase *(*add)(Suite *, const char *));

/* Objects are numbered from 1; 0 is null. Each holds its number. A collection copies them from the
 * old space to the new one, in reverse order so that neighbours move by different distances. */
uintptr_t old_address(uint32_t object);
uintptr_t new_address(uint32_t object);

/* A slot's contents for `address`. `salt` picks one of the references' tags. */
rw_word encode(rw_type type, uintptr_t address, uint32_t salt);
/* A tagged word that is no reference, though its address bits are those of an object. */
rw_word immediate(uint32_t object);

/* As register_function, for the fixture's runtime. The oracle learns the map too. Returns NULL for
 * a body that is to be packed. */
rw_code *register_body(test_function *function);
/* Makes the code executable, and registers the bodies that are to be packed. */
void seal_code(void);

/* Emits and registers a function that keeps its first argument, a reference, in a slot; calls
 * `stub` for `target`, passing its second argument; and returns the reference. Any number of
 * threads may run it at once. The test fails if `target` is not NULL and never runs. */
const uint8_t *emit_one_root_function(void (*stub)(void), const void *target);
rw_word call_with_root(rw_stack *stack, const void *function, rw_word reference, rw_word passed);

/* The register of the nth lowest bit in `mask`, from 0. */
rw_register nth_register(uint32_t mask, int n);

#endif
