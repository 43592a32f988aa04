/* A chain is a series of compiled frames that check their own slots and registers whenever they go
 * on. Its host collects at every step of a deoptimisation or a frame-pop event. What happens goes
 * in a log:
 *
 *     ran2<3      frame 2 went on after its call, and got the result of frame 3
 *     moved2      it went on in its recompiled code
 *     caught2     it went on at its exception handler
 *     deopt2      it was deoptimised on return; guard2 at a guard, and thrown2 by a drop
 *     pop2        its watch fired
 *     end         rw_enter returned
 *
 * Frames are numbered from 0, oldest first, and C code at the top returns as one more would. */
#ifndef TESTS_ROOTS_DEOPT_SUPPORT_CHAIN_H
#define TESTS_ROOTS_DEOPT_SUPPORT_CHAIN_H

#include "tests/support/workers.h"

/* How a frame gets to the next. From NATIVE on, it must be the last of its chain. */
typedef enum way { CALL, EXIT, RESOLVE, POLL, NATIVE, YIELD, GUARD, FAULT } way;

/* Every frame has three inline levels, and these values, in the order of its map. */
typedef enum held {
    OUTER_REFERENCE, /* local 0 */
    OUTER_ADDRESS,   /* local 2 */
    OUTER_MONITOR,
    MIDDLE_CONSTANT, /* local 1 */
    MIDDLE_MONITOR,
    INNER_REFERENCE, /* local 0, in a register */
    INNER_INTEGER,   /* local 1, of 4 bytes */
    INNER_NULL,      /* local 3 */
    HELD,
} held;

enum { OUTER, MIDDLE, INNER, LEVELS };
enum { MAX_FRAMES = 12, MAX_REGISTERS = 20, EXCEPTION = 99 };

/* The words of a frame, from its stack pointer up. */
typedef struct frame_words {
    rw_word reference, integer, dead;
    /* With `has_objects`: pointers to the caller's object, and three to this frame's. */
    rw_word borrowed, plain, tagged, derived;
    rw_word object[2];
    rw_result result;
    rw_word registers[MAX_REGISTERS], saved[MAX_REGISTERS], return_address;
} frame_words;

typedef struct frame {
    rw_resolver resolver;
    uint32_t number;
    way way;
    bool is_first, is_last;
    /* Even frames use every callee-saved register, and odd ones only the first. */
    uint32_t register_count;
    rw_register registers[MAX_REGISTERS];
    /* What a deoptimisation must find: the object's address, or else the bits. */
    struct {
        uint32_t object;
        rw_word bits;
    } expected[HELD];
    const uint8_t *start, *returns_to, *catches_at;
    const uint8_t *recompiled; /* where its call returns in a second body with an equal map */
    rw_code *code;
    /* Set as it runs: */
    rw_stack *stack;
    rw_word lent;
    rw_result returned;
    uint32_t reasons; /* with which it was deoptimised */
} frame;

typedef struct test_chains {
    frame frames[MAX_FRAMES];
    uint32_t count;
    bool has_objects;
    rw_type result_type; /* of every result's first integer; at first RW_REF */
    void (*at_top)(void);
    /* If set: called before a buffer is consumed, after that, and in a frame-pop event. */
    void (*before_rebuild)(uint32_t number), (*after_rebuild)(uint32_t number);
    void (*at_pop)(uint32_t number, rw_result *result);
    char log[512];
} test_chains;

extern test_chains chains;

/* A case whose tests each get a fixture, and must leave no patch in it. */
TCase *add_chain_case(Suite *suite, const char *name);

/* Adds a chain with a frame for each of the ways, and returns the number of its first. */
#define add_chain(...)                                                                             \
    add_frames((const way[]){__VA_ARGS__}, sizeof((way[]){__VA_ARGS__}) / sizeof(way))
uint32_t add_frames(const way *ways, size_t count);

/* Each compiles the frames, if that has not been done. The test fails if `at_top` is not NULL and
 * never runs. */
void run_chain(rw_stack *stack, uint32_t first, void (*at_top)(void));
/* Runs a chain that ends in YIELD on a new fiber, until it does. */
rw_stack *park_chain(uint32_t first);

#define assert_log(expected) ck_assert_str_eq(chains.log, expected)

/* What this frame, or EXCEPTION, would return now. All four words depend on the number. */
rw_result result_of(uint32_t number);

rw_cursor cursor_at(uint32_t number, uint32_t level);
void mark(uint32_t number, uint32_t reasons);
void watch(uint32_t number);
/* Drops to the frame's handler with the result of EXCEPTION. */
void throw_to(uint32_t number);

rw_value describe_held(const frame *in, held which);
rw_inlined describe_level(uint32_t number, uint32_t level);
rw_word expected_word(uint32_t number, held which);

/* An interpreter's run of one frame. */
typedef struct interpreted {
    rw_interpreter_record record;
    rw_interpreter_frame frame;
} interpreted;

void push_interpreted(rw_stack *stack, interpreted *run, uint32_t position, rw_span span);

#endif
