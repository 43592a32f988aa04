/* A real generational collector, in several kinds. Its objects hold only their numbers. It copies
 * or marks just those that a scan reports, and wipes the other young ones, so a root that is missed
 * loses its object. */
#ifndef TESTS_ROOTS_SCAN_SUPPORT_GENERATIONS_H
#define TESTS_ROOTS_SCAN_SUPPORT_GENERATIONS_H

#include "tests/support/support.h"

/* With large objects, some young objects lie outside the nursery and never move. With sticky mark
 * bits there is no nursery: an object is old once it is marked, and only a few are evacuated. */
typedef enum collector_kind {
    NURSERY_BY_RANGE,
    LARGE_BY_RANGE_AND_TEST,
    STICKY_BY_TEST,
    /* From here on, they promise that every survivor is old. */
    LARGE_BY_PROMISE,
    STICKY_BY_PROMISE,
    LARGE_BY_RANGE_TEST_AND_PROMISE,
    COLLECTOR_KINDS,
} collector_kind;

typedef struct generations_state {
    rw_runtime *runtime; /* NULL unless the collector is open */
    collector_kind kind;
    uint32_t gap;
    uint32_t survival_percent; /* of survivors that stay young, unless the kind promises none */
    bool scans_pins_first;     /* which it must if there are pinned roots */
    bool scans_weak_last;      /* after settling */
    uint32_t parts;            /* if not 0, it scans in so many parts, and claims stacks itself */
    rw_verifier *verifier;     /* if set, it runs before each collection */
    rw_scan_stats met;         /* by the last collection's main scan */
    uint64_t moved, freed;     /* objects so far */
} generations_state;

extern generations_state generations;

void open_generations(rw_runtime *runtime, collector_kind kind);
void verify_generations(void);
void close_generations(void);

/* Never collects. Objects are numbered from 1. */
uintptr_t new_object(bool is_young);
/* The number of the object at or around `address`, or 0 if it has left or died. */
uint32_t number_at(uintptr_t address);
bool is_alive(uint32_t number);

/* What a minor collection's visitor says of young objects. */
rw_visitor minor_visitor(void);
void collect_objects(bool is_minor);

#endif
