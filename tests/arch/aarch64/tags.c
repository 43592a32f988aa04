/* Memory whose addresses have a tag in their top byte, as MTE and HWASan give. */
#include <rootwalk/gc.h>

#include "tests/support/function.h"

#include <rootwalk/sample.h>
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

enum { TAG_SHIFT = 56, FRAME = 32, FIBER_BYTES = 1 << 17, VALUE = 77, LARGE = 1 << 16 };

static void *with_tag(const void *address, uint8_t tag)
{
    return (void *)(((uintptr_t)address & UINTPTR_MAX >> 8) | (uintptr_t)tag << TAG_SHIFT);
}

/* The tag is kept in front of the block, and must come back with it. */
typedef struct block {
    _Alignas(16) uint8_t tag;
} block;

static size_t live_blocks;

static void *allocate_tagged(void *context, size_t size)
{
    (void)context;
    block *made = malloc(sizeof *made + size);
    made->tag = (uint8_t)(1 + random_below(UINT8_MAX));
    live_blocks++;
    return with_tag(made + 1, made->tag);
}

static void release_tagged(void *context, void *memory, size_t size)
{
    (void)context;
    (void)size;
    block *made = (block *)with_tag(memory, 0) - 1;
    ck_assert_ptr_eq(memory, with_tag(memory, made->tag));
    live_blocks--;
    free(made);
}

static const rw_allocator tagging = {allocate_tagged, release_tagged, NULL};
static _Alignas(16) char fiber_memory[2][FIBER_BYTES];
static rw_runtime *runtime;
static rw_stack *stack;
static rw_heap *heap;
static rw_mutator *mutator;
static rw_class array_class;
static code_buffer code;

static rw_sample sample;
static rw_sample_frame frames[8];

/* Not from a signal, which qemu cannot deliver on a tagged stack. */
static void take_sample(void)
{
    static ucontext_t context;
    ck_assert_int_eq(getcontext(&context), 0);
    sample = rw_sample_take(stack, &context, frames, sizeof frames / sizeof *frames);
}

static void open_heap(void)
{
    assert_ok(rw_runtime_create(&(rw_runtime_options){.allocator = &tagging}, &runtime, &error));
    assert_ok(rw_stack_create(runtime, &stack, &error));
    rw_heap_options options = {.limit = 16 << 20, .verify = true};
    assert_ok(rw_heap_create(runtime, &options, &heap, &error));
    assert_ok(rw_mutator_create(heap, &mutator, &error));
    rw_layout layout = {.element_size = sizeof(rw_word), .element_type = &(const rw_type){RW_INT}};
    assert_ok(rw_heap_define(heap, &layout, &array_class, &error));
    code_open(&code, 4096);
}

static void close_heap(void)
{
    code_close(&code);
    rw_mutator_destroy(mutator);
    rw_heap_destroy(heap);
    rw_runtime_destroy(runtime);
    ck_assert_uint_eq(live_blocks, 0);
}

/* Compiled code that keeps its argument in a slot across a call of `stub`, and returns it. */
static void assemble_one_root_function(void (*stub)(void), void (*function)(void))
{
    test_function made =
        open_function(&code, (frame_description){"one_root", FRAME, .allocator = &tagging});
    emit_store(&code, machine.arguments[0], machine.sp, 0);
    emit_stub_call(&code, stub, (const void *)must_run(function), 0);
    add_safepoint(&made);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, 0), RW_REF);
    emit_load(&code, machine.results[0], machine.sp, 0);
    emit_epilogue(&made);
    code_seal(&code);
    made.body.is_movable = true;
    register_function(&made, runtime);
}

static rw_word new_array(uint32_t length)
{
    rw_word *array = rw_allocate(mutator, &array_class, length, &error);
    ck_assert_msg(array, "%s", error.message);
    array[0] = VALUE;
    return (rw_word)array;
}

static void collect(void)
{
    assert_ok(rw_heap_collect(heap, RW_COLLECT_FULL, &error));
}

static rw_stack *fiber_in(void *memory)
{
    rw_stack *fiber = NULL;
    rw_fiber_options options = {memory, FIBER_BYTES, code.start, .is_compiled = true};
    assert_ok(rw_fiber_create(runtime, &options, &fiber, &error));
    return fiber;
}

START_TEST(root_is_updated_in_a_fiber_that_moves_to_memory_with_another_tag)
{
    static const uint8_t tags[] = {0x03, 0xb4, 0, 0xff, 0x03};
    assemble_one_root_function(rw_yield_stub, NULL);
    rw_stack *fiber = fiber_in(with_tag(fiber_memory[0], tags[_i]));
    rw_word old = new_array(1), value = old;
    assert_ok(rw_fiber_resume(stack, fiber, &value, &error));
    assert_ok(rw_fiber_move(fiber, with_tag(fiber_memory[1], tags[_i + 1]), FIBER_BYTES, &error));
    collect();
    assert_ok(rw_fiber_resume(stack, fiber, &value, &error));
    ck_assert_uint_ne(value, old);
    ck_assert_uint_eq(*(const rw_word *)value, VALUE);
}
END_TEST

START_TEST(large_object_lives_as_long_as_a_frame_holds_its_tagged_address)
{
    assemble_one_root_function(rw_exit_stub, collect);
    rw_word large = new_array(LARGE);
    ck_assert_uint_ne(large >> TAG_SHIFT, 0);
    rw_result result = rw_enter(stack, code.start, &(rw_signature){&(rw_type){RW_REF}, 1}, &large);
    ck_assert_uint_eq(*(const rw_word *)result.integers[0], VALUE);
    size_t with_it = live_blocks;
    collect();
    ck_assert_uint_lt(live_blocks, with_it);
}
END_TEST

/* HWASan gives each local a tag of its own. */
static void sample_under_a_tagged_record(void)
{
    rw_scope scope;
    rw_scope_open(rw_running_stack, with_tag(&scope, 0xf0), NULL, 0, RW_REF);
    take_sample();
    assert_ok(rw_scope_close(rw_running_stack, with_tag(&scope, 0xf0), &error));
}

START_TEST(sample_of_a_tagged_fiber_is_whole_and_has_plain_addresses)
{
    assemble_one_root_function(rw_exit_stub, sample_under_a_tagged_record);
    rw_word value = 0;
    assert_ok(rw_fiber_resume(stack, fiber_in(with_tag(fiber_memory[0], 0xf7)), &value, &error));
    ck_assert(!sample.is_partial);
    ck_assert_uint_eq(sample.count, 3);
    ck_assert_str_eq(frames[1].name, "one_root");
    for (size_t i = 0; i < sample.count; i++)
        ck_assert_uint_lt(frames[i].sp - (uintptr_t)fiber_memory[0], FIBER_BYTES);
}
END_TEST

static __attribute__((noinline)) void jump_from_under_a_tagged_record(jmp_buf landing)
{
    rw_scope deep_down[1024];
    rw_scope_open(stack, with_tag(deep_down, 0xf0), NULL, 0, RW_REF);
    longjmp(landing, 1);
}

START_TEST(tagged_record_that_a_longjmp_skipped_is_not_read)
{
    jmp_buf landing;
    rw_checkpoint checkpoint = rw_stack_checkpoint(stack);
    if (!setjmp(landing))
        jump_from_under_a_tagged_record(landing);
    take_sample();
    rw_stack_drop(stack, checkpoint);
    ck_assert(sample.is_partial);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tagged addresses");
    TCase *tests = add_case(suite, "tags");
    tcase_add_checked_fixture(tests, open_heap, close_heap);
    tcase_add_loop_test(tests, root_is_updated_in_a_fiber_that_moves_to_memory_with_another_tag, 0,
                        4);
    tcase_add_test(tests, large_object_lives_as_long_as_a_frame_holds_its_tagged_address);
    tcase_add_test(tests, sample_of_a_tagged_fiber_is_whole_and_has_plain_addresses);
    tcase_add_test(tests, tagged_record_that_a_longjmp_skipped_is_not_read);
    return suite;
}
