/* A test describes a stack of frames as data, and these functions really run it. Each compiled
 * frame becomes a function that puts its values in place, calls the next frame, and afterwards
 * reports what it finds there. The newest collects. So the expected results owe nothing to the
 * walker. */
#ifndef TESTS_SUPPORT_FRAMES_H
#define TESTS_SUPPORT_FRAMES_H

#include "tests/support/collector.h"

typedef enum style {
    CHAINED,  /* the frame pointer points at the caller's, below the return address */
    NO_FP,    /* the frame pointer is an ordinary register */
    LOOSE_FP, /* the frame pointer gives the frame base, but points elsewhere */
    DYNAMIC,  /* chained, then realigned, with a base pointer, and grown */
    UNSIZED,  /* chained, with no size in its map, and its arguments named from the stack pointer */
    COMPILED_STYLES,
    SCOPE = COMPILED_STYLES, /* C code with a scope; its values are all RW_REF */
    INTERPRETED,
    STYLES,
} style;

/* How a compiled frame gets to the next. Only another compiled frame can follow a CALL. */
typedef enum leave { EXIT, RESOLVE, POLL, FAULT, NATIVE, CALL, LEAVES } leave;

/* In a dynamic frame the three kinds of slot have different base registers. */
typedef enum area { FIXED, BY_SP, BY_BASE_POINTER, ARGUMENT, REGISTER } area;

typedef struct value {
    area area;
    uint32_t index; /* of a word in the area, or a register's number */
    rw_type type;   /* RW_INT for a decoy: it points at an object, but is not in the map */
    uint32_t object;
    bool is_immediate;        /* RW_TAGGED */
    bool is_high_half;        /* RW_NARROW, in a slot */
    const struct value *base; /* if set, this is derived, at `distance` from that */
    intptr_t distance;        /* with no base, from the object's start */
    /* If set, this points at that slot of its frame, and what is found is what it leads to. */
    const struct value *pointee;
    rw_word found;
} value;

enum { MAX_VALUES = 400, ARGUMENT_WORDS = 4 };

typedef struct test_frame {
    style style;
    leave leave;
    uint32_t words;      /* in each area; 0 for a few */
    uint32_t unsaved;    /* registers that it uses without saving them */
    int32_t base_offset; /* from the frame pointer, if not as the style has it */
    bool saves_fp_last;
    bool lacks_safepoint, preserves_registers, is_movable;
    bool yields;     /* on a fiber, before it leaves and again afterwards */
    bool has_locals; /* each value's word is a local too, with the same index */
    uint32_t value_count;
    value values[MAX_VALUES];
    /* Set when it is compiled: */
    char name[16];
    const uint8_t *start, *returns_to;
    rw_code *code;
} test_frame;

/* Adds a frame above those so far. */
test_frame *add_frame(style chosen, leave how);
value *add_value(test_frame *to, area where, uint32_t index, rw_type type, uint32_t object);
value *add_derived(test_frame *to, area where, uint32_t index, const value *base,
                   intptr_t distance);
value *add_stack_pointer(test_frame *to, area where, uint32_t index, const value *pointee);

/* The registers that such a frame can keep values in. */
uint32_t free_registers(const test_frame *in);

/* Compiles the frames, registers them, and runs them, calling `at_top` above the newest. The test
 * fails if `at_top` never runs. */
void run_frames(void (*at_top)(void));
/* Compiles frames that all leave by CALL, for a fiber to run, and forgets them. */
const void *compile_for_fiber(void);
/* Every root and derived pointer of the frame followed its object, or none did; decoys stayed. */
void assert_frame(const test_frame *checked, bool moved);
/* Runs with a collection at the top, checks every frame, and forgets them. */
void check_frames(void);
/* The same, where `at_top` collects once. */
void check_frames_with(void (*at_top)(void));

#endif
