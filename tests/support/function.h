/* This file assembles a function from a description of its frame, and registers its map. Every
 * mapped frame that the tests assemble gets its prologue, its epilogue and its step from here.
 *
 *     test_function made = open_function(code, (frame_description){"name", .size = 16});
 *     emit_store(code, machine.arguments[0], machine.sp, 0);
 *     emit_callback(&made, collect);
 *     rw_builder_root(made.builder, rw_in_slot(machine.sp, 0), RW_REF);
 *     emit_epilogue(&made);
 *     register_function(&made, runtime);
 *
 * frames.h builds on it, to run whole stacks that are described as data. */
#ifndef TESTS_SUPPORT_FUNCTION_H
#define TESTS_SUPPORT_FUNCTION_H

#include "tests/machine/code.h"
#include "tests/support/support.h"

typedef struct frame_description {
    const char *name;
    int32_t size;         /* bytes from the frame base down to the stack pointer */
    const rw_save *saves; /* borrowed until the map is finished */
    uint32_t save_count;
    int32_t fp_offset; /* of the frame base from the frame pointer; 0 for no frame pointer */
    const rw_allocator *allocator; /* for the map, or NULL */
} frame_description;

typedef struct test_function {
    frame_description frame;
    code_buffer *code;
    const uint8_t *start;
    /* These two become the map. A test adds roots and flags to them, or makes them untrue. */
    rw_builder *builder;
    rw_body body;
} test_function;

/* Begins a function at the buffer's end. open_function also emits the prologue. */
test_function begin_function(code_buffer *code, frame_description frame);
test_function open_function(code_buffer *code, frame_description frame);
void emit_prologue(test_function *function);
/* Restores the saved registers and returns. With no frame pointer, the stack pointer must be where
 * the prologue left it. */
void emit_epilogue(const test_function *function);

/* The offset of the buffer's end in the function. */
uint32_t offset_here(const test_function *function);
/* Begins a safepoint at the buffer's end. */
void add_safepoint(const test_function *function);

/* Gives a function of the same type, which notes the call and jumps to `callback`, so that it adds
 * no frame. The test fails at its end unless that function was called. NULL gives NULL. */
#define must_run(callback)                                                                         \
    ((__typeof__((void)0, (callback)))track_callback((const void *)(callback), #callback,          \
                                                     __FILE__, __LINE__))
const void *track_callback(const void *callback, const char *name, const char *file, int line);

/* Calls `callback` through the exit stub, and begins the safepoint of that call. The test fails if
 * the callback never runs. */
void emit_callback(const test_function *function, void (*callback)(void));
/* Reads from `address`, which should fault. Returns the address that its safepoint goes by. */
const uint8_t *emit_fault(code_buffer *code, const void *address);
/* Emits code with no frame, which jumps to the exit or native stub for `target`. */
const uint8_t *emit_thunk(code_buffer *code, void (*stub)(void), void (*target)(void));

/* Where a frame that takes turns keeps its words, as offsets from the stack pointer. */
typedef struct turn_slots {
    int32_t depth;   /* is 0 at the first turn */
    int32_t reg;     /* the register's value, during a turn */
    int32_t target;  /* the function to call next, which the turn sets */
    int32_t goes_on; /* whether another turn follows that call, which the turn sets */
} turn_slots;

/* Emits a loop that calls `take_turn` as a leaf, with the stack pointer, and then calls the target.
 * Begins the safepoint of the second call, and returns its return address. */
const uint8_t *emit_turns(const test_function *function, const void *take_turn, rw_register reg,
                          turn_slots slots);

/* Ends the function at the buffer's end, and destroys the builder. The caller owns the map. */
rw_map *finish_map(test_function *function);
/* Finishes the map, registers it and destroys it. */
rw_code *register_function(test_function *function, rw_runtime *runtime);

/* The step of a frame of `size` bytes that has no frame pointer and saves nothing. */
rw_step plain_step(int32_t size);

#endif
