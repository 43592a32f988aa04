/* This file opens and closes the fixture, lays out its objects, and registers its code. */
#include "tests/support/fixture.h"

#include "tests/support/oracle.h"
#include "tests/support/packs.h"

#include <string.h>

test_fixture fixture;

static struct {
    uint64_t before[OBJECT_SIZE / 8]; /* so that no object is at the narrow base */
    uint64_t old[OBJECTS][OBJECT_SIZE / 8], new[OBJECTS][OBJECT_SIZE / 8];
} heap __attribute__((aligned(OBJECT_SIZE)));

#define NAN_TAGS UINT64_C(0xfffc000000000000)

static void deoptimize(void *context, rw_stack *stack, rw_deopt *deopt, rw_result *result)
{
    ((const test_fixture *)context)->deoptimize(stack, deopt, result);
}

static void frame_popped(void *context, rw_stack *stack, rw_result *result)
{
    fixture.frame_popped(stack, context, result);
}

void open_fixture(tagging chosen)
{
    static const rw_format formats[TAGGINGS] = {
        [LOW_BITS] = {7, 1, 3, ~UINT64_C(7), 0, 0},
        [NAN_BOXED] = {UINT64_MAX << 48, NAN_TAGS, UINT64_MAX << 48, UINT64_MAX >> 16, 0, 0},
    };
    fixture = (test_fixture){.tagging = chosen};
    test_allocator_init(&fixture.allocator);
    rw_runtime_options options = {&fixture.allocator.hooks, formats[chosen],
                                  .deoptimize = deoptimize, .context = &fixture,
                                  .frame_popped = frame_popped};
    options.format.narrow_base = (uintptr_t)&heap;
    options.format.narrow_shift = 3;
    assert_ok(rw_runtime_create(&options, &fixture.runtime, &error));
    assert_ok(rw_stack_create(fixture.runtime, &fixture.stack, &error));
    code_open(&fixture.code, 32 << 20);
    memset(&heap, 0, sizeof heap);
    for (uint32_t i = 0; i < OBJECTS; i++)
        heap.old[i][0] = i + 1;
}

void close_fixture(void)
{
    code_close(&fixture.code);
    oracle_forget();
    rw_runtime_destroy(fixture.runtime);
    ck_assert_uint_eq(fixture.allocator.live_bytes, 0);
}

static void open_default_fixture(void)
{
    open_fixture(LOW_BITS);
}

TCase *add_fixture_case(Suite *suite, const char *name)
{
    TCase *tests = add_case(suite, name);
    tcase_add_checked_fixture(tests, open_default_fixture, close_fixture);
    return tests;
}

static void use_key_b(void)
{
    frame_signing = (signing){RW_KEY_B, false};
}

static void use_retaa(void)
{
    frame_signing = (signing){RW_KEY_A, true};
}

static void use_retab(void)
{
    frame_signing = (signing){RW_KEY_B, true};
}

void add_for_each_signing(Suite *suite, const char *name, TCase *(*add)(Suite *, const char *))
{
    add(suite, name);
    if (!has_signatures())
        return;
    /* The first differs from the usual way in both respects, so it will do under emulation. */
    static const struct {
        const char *name;
        SFun use;
    } ways[] = {{"retab", use_retab}, {"retaa", use_retaa}, {"key B", use_key_b}};
    for (int i = 0; i < sized(sizeof ways / sizeof *ways, 1); i++)
        tcase_add_unchecked_fixture(add(suite, ways[i].name), ways[i].use, NULL);
}

uintptr_t old_address(uint32_t object)
{
    return object ? (uintptr_t)heap.old[object - 1] : 0;
}

uintptr_t new_address(uint32_t object)
{
    if (object == 0 || (fixture.updating == YOUNG_ONLY && object > OBJECTS / 2))
        return old_address(object);
    return (uintptr_t)heap.new[OBJECTS - object];
}

rw_word encode(rw_type type, uintptr_t address, uint32_t salt)
{
    if (type == RW_NARROW)
        return address ? (address - (uintptr_t)&heap) / 8 : 0;
    if (type != RW_TAGGED)
        return address;
    return address |
           (fixture.tagging == LOW_BITS ? 1 + salt % 3 : NAN_TAGS + ((rw_word)salt % 4 << 48));
}

rw_word immediate(uint32_t object)
{
    if (fixture.tagging == LOW_BITS)
        return old_address(object) | (object % 2 ? 4 : 0);
    return old_address(object) | (object % 2 ? NAN_TAGS - (UINT64_C(1) << 48) : 0);
}

rw_code *register_body(test_function *function)
{
    rw_code *code = NULL;
    rw_map *map = finish_map(function);
    if (fixture.packing == ALONE || (fixture.packing == INTERLEAVED && fixture.body_count++ % 2)) {
        assert_ok(rw_code_register(fixture.runtime, function->start, map, &code, &error));
    } else {
        if (!fixture.packer)
            fixture.packer = rw_packer_create(&fixture.allocator.hooks);
        uint64_t address = (uint64_t)(function->start - fixture.code.start);
        assert_ok(rw_packer_add(fixture.packer, address, map, &error));
    }
    oracle_learn(function->start, map);
    return code;
}

void seal_code(void)
{
    code_seal(&fixture.code);
    if (!fixture.packer)
        return;
    rw_pack_bytes bytes = finish_pack(fixture.packer);
    fixture.packer = NULL;
    assert_ok(rw_pack_register(fixture.runtime, (uintptr_t)fixture.code.start, &bytes,
                               &fixture.pack, &error));
}

const uint8_t *emit_one_root_function(void (*stub)(void), const void *target)
{
    code_buffer *code = &fixture.code;
    test_function made = open_function(code, (frame_description){"one_root", .size = 16});
    emit_store(code, machine.arguments[0], machine.sp, 0);
    emit_add(code, machine.arguments[0], machine.arguments[1], 0);
    emit_stub_call(code, stub, track_callback(target, "target", __FILE__, __LINE__), 0);
    add_safepoint(&made);
    rw_builder_root(made.builder, rw_in_slot(machine.sp, 0), RW_REF);
    emit_load(code, machine.results[0], machine.sp, 0);
    emit_epilogue(&made);
    register_body(&made);
    return made.start;
}

rw_word call_with_root(rw_stack *stack, const void *function, rw_word reference, rw_word passed)
{
    const rw_signature signature = {(const rw_type[]){RW_REF, RW_INT}, 2};
    return rw_enter(stack, function, &signature, (const rw_word[]){reference, passed}).integers[0];
}

rw_register nth_register(uint32_t mask, int n)
{
    for (; n > 0; n--)
        mask &= mask - 1;
    return (rw_register)__builtin_ctz(mask);
}
