/* The tests of liveness analyse programs in this bytecode. */
#ifndef TESTS_STACKMAPS_LIVENESS_SUPPORT_BYTECODE_H
#define TESTS_STACKMAPS_LIVENESS_SUPPORT_BYTECODE_H

#include "tests/support/support.h"

/* A program is a list of effects; each is one call of the API. */
typedef enum action { USE, CONSUME, DEFINE, COPY, GO, HANDLE } action;

typedef struct effect {
    uint32_t position;
    action action;
    uint32_t target; /* a slot, or a position */
    uint32_t source; /* a type, or a slot */
} effect;

enum { MAX_POSITIONS = 48, MAX_EFFECTS = 1024 };

extern effect effects[MAX_EFFECTS];
extern size_t effect_count;
extern int times_described[MAX_POSITIONS];
extern const rw_type each_type[5];
extern test_allocator allocator;
extern rw_bytecode code;
extern rw_liveness *liveness;

/* A case whose tests each begin with an empty program, whose arguments are `each_type`. */
TCase *add_fresh_case(Suite *suite, const char *name);

void describe_effects(const void *context, uint32_t position, rw_instruction *instruction);
void add(uint32_t position, action what, uint32_t target, uint32_t source);
void fall_through_to(uint32_t last);

/* Replaces `liveness`, having checked that the last one leaked nothing. */
rw_status compute(void);
rw_live_slots live_at(uint32_t position);
uint64_t roots_in_word(uint32_t position, rw_type type, uint32_t word);

#define assert_roots(position, type, bits) ck_assert_uint_eq(roots_in_word(position, type, 0), bits)

#endif
