/* The host's machine code. Each body has pages of its own, which go when it is unloaded. */
#include "tests/host/support/host.h"

#include <stdlib.h>

enum { WORD = sizeof(rw_word), SIZE = sizeof(frame), PAGE = 1 << 12 };
_Static_assert(SIZE % 16 == 0, "frames call C, so they keep the stack aligned");

#define AT(member) ((int32_t)offsetof(frame, member))

/* What a registered function's context is. */
typedef struct body {
    struct body *older;
    code_buffer buffer;
    rw_code *code;
    uint32_t variant;
    const uint8_t *returns_to;
    bool is_used;
} body;

thunks thunk;
static code_buffer fixed;
static body *newest, *current[VARIANTS];

static void describe_held(rw_builder *builder, uint32_t index, rw_location object, int32_t value_at)
{
    rw_builder_value(builder, &(rw_value){RW_VALUE_STORED, RW_REF, WORD, object, .index = index});
    rw_builder_value(builder, &(rw_value){RW_VALUE_STORED, RW_INT, WORD,
                                          rw_in_slot(machine.sp, value_at), .index = index + 1});
}

static bool register_code(rw_builder *builder, const rw_body *described, const void *start,
                          rw_code **code)
{
    rw_error failure;
    rw_map *map = NULL;
    bool is_registered = succeeds(rw_builder_finish(builder, described, &map, &failure)) &&
                         succeeds(rw_code_register(host.runtime, start, map, code, &failure));
    rw_map_destroy(map);
    rw_builder_destroy(builder);
    return is_registered;
}

/* The variants differ in their register, and in whether they have a frame pointer. */
static bool compile(body *made)
{
    code_buffer *code = &made->buffer;
    const rw_register sp = machine.sp,
                      reg = made->variant / 2 ? machine.context : machine.base_pointer;
    const bool has_fp = made->variant % 2;
    const rw_save saves[] = {{reg, AT(saved_register) - SIZE}, {machine.fp, AT(saved_fp) - SIZE}};
    emit_open_frame(code, SIZE);
    for (size_t i = 0; i <= has_fp; i++)
        emit_store(code, saves[i].reg, sp, saves[i].offset + SIZE);
    if (has_fp)
        emit_add(code, machine.fp, sp, AT(saved_fp));
    emit_constant(code, machine.count, 0);
    emit_store(code, machine.count, sp, AT(depth));
    const uint8_t *again = code->here;
    emit_store(code, reg, sp, AT(reg));
    emit_add(code, machine.arguments[0], sp, 0);
    emit_call(code, (const void *)take_turn);
    emit_load(code, reg, sp, AT(reg));
    emit_load(code, machine.target, sp, AT(target));
    emit_call_register(code, machine.target);
    made->returns_to = code->here;
    emit_load(code, machine.count, sp, AT(goes_on));
    emit_repeat(code, machine.count, again);
    for (size_t i = 0; i <= has_fp; i++)
        emit_load(code, saves[i].reg, sp, saves[i].offset + SIZE);
    emit_close_frame(code, SIZE);
    emit_return(code);
    code_seal(code);

    rw_builder *builder = rw_builder_create(NULL);
    rw_builder_safepoint(builder, (uint32_t)(made->returns_to - code->start), 0);
    describe_held(builder, 0, rw_in_slot(sp, AT(slot)), AT(slot.value));
    describe_held(builder, 2, rw_in_register(reg), AT(reg.value));
    rw_builder_derived(builder, rw_in_slot(sp, AT(derived)), rw_in_register(reg));
    rw_step bare = {sp, SIZE, SIZE, -WORD, 1, .saves = saves};
    rw_body described = {"function", (uint32_t)(code->here - code->start),
                         has_fp ? rw_frame_pointer_step(SIZE, saves, 2) : bare,
                         .signs_return_address = frame_signing.key};
    return register_code(builder, &described, code->start, &made->code);
}

static void free_body(body *gone)
{
    rw_code_unregister(host.runtime, gone->code);
    code_close(&gone->buffer);
    free(gone);
}

void replace_body(uint32_t variant)
{
    body *made = calloc(1, sizeof *made);
    assert_quietly(made);
    *made = (body){newest, .variant = variant};
    code_open(&made->buffer, PAGE);
    if (!compile(made)) {
        free_body(made);
        return;
    }
    rw_code_set_context(made->code, made);
    newest = current[variant] = made;
}

const void *function_of(uint32_t variant)
{
    return current[variant]->buffer.start;
}

const void *newer_return_address(const rw_code *code)
{
    const body *old = rw_code_context(code);
    return old && old != current[old->variant] ? current[old->variant]->returns_to : NULL;
}

static void note_use(void *context, const rw_code *code)
{
    (void)context;
    body *used = rw_code_context(code);
    if (used)
        used->is_used = true;
}

bool unload_unused_bodies(void)
{
    rw_error failure;
    for (body *each = newest; each; each = each->older)
        each->is_used = each == current[each->variant];
    assert_quietly(succeeds(rw_code_on_stacks(host.runtime, note_use, NULL, &failure)));
    bool has_unloaded = false;
    for (body **link = &newest, *each; (each = *link);) {
        if (each->is_used) {
            link = &each->older;
        } else {
            *link = each->older;
            free_body(each);
            has_unloaded = true;
        }
    }
    return has_unloaded;
}

static const void *emit_thunk(void (*stub)(void), void (*function)(void))
{
    const void *start = fixed.here;
    emit_constant(&fixed, machine.target, (uintptr_t)function);
    emit_constant(&fixed, machine.count, 0);
    emit_jump(&fixed, (const void *)stub);
    return start;
}

/* It reads through a null pointer in the first argument's register, which the handler mends. */
static const void *emit_fault(void)
{
    const uint8_t *start = fixed.here;
    rw_builder *builder = rw_builder_create(NULL);
    emit_open_frame(&fixed, 2 * WORD);
    emit_constant(&fixed, machine.arguments[0], 0);
    rw_builder_safepoint(builder, (uint32_t)(fixed.here - start) + 1, 0);
    emit_load(&fixed, machine.count, machine.arguments[0], 0);
    emit_close_frame(&fixed, 2 * WORD);
    emit_return(&fixed);
    rw_body described = {"fault",
                         (uint32_t)(fixed.here - start),
                         {machine.sp, 2 * WORD, 2 * WORD, .return_offset = -WORD},
                         .signs_return_address = frame_signing.key};
    assert_quietly(register_code(builder, &described, start, NULL));
    return start;
}

void open_bodies(void)
{
    code_open(&fixed, PAGE);
    thunk.leave = fixed.here;
    emit_return(&fixed);
    thunk.act = emit_thunk(rw_exit_stub, act);
    thunk.nap = emit_thunk(rw_native_stub, nap);
    thunk.fault = emit_fault();
    code_seal(&fixed);
    for (uint32_t variant = 0; variant < VARIANTS; variant++)
        replace_body(variant);
}

void close_bodies(void)
{
    for (body *gone; (gone = newest); free_body(gone))
        newest = gone->older;
    code_close(&fixed);
}
