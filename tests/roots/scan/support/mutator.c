/* This file has the mutator's compiled and interpreted frames, and its model of a heap. */
#include "tests/roots/scan/support/mutator.h"

#include "tests/roots/scan/support/generations.h"

#include <string.h>

mutator_state mutator;

enum { MOST_OBJECTS = 1 << 20, SPACE_BITS = 28, DISTANCE = 1000, FUNCTIONS = 4, WORD = 8 };

#define AT(member) ((int32_t)offsetof(mutator_frame, member))

typedef enum space { FIRST_YOUNG = 1, SECOND_YOUNG, FIRST_OLD, SECOND_OLD } space;

static struct {
    uint8_t spaces[MOST_OBJECTS], next_spaces[MOST_OBJECTS];
    uint32_t count;
    const uint8_t *functions[FUNCTIONS + 1]; /* the last shares its slots */
    const uint8_t *act, *leave;
    rw_word next_depth;
} model;

static uintptr_t address_in(uint32_t object, uint8_t in)
{
    return ((uintptr_t)in << SPACE_BITS) + (uintptr_t)object * WORD;
}

void assign_reference(checked_reference *reference, bool is_young)
{
    if (generations.runtime) {
        reference->word = new_object(is_young);
        reference->object = number_at(reference->word);
        return;
    }
    assert_quietly(model.count < MOST_OBJECTS);
    reference->object = model.count++;
    model.spaces[reference->object] = is_young ? FIRST_YOUNG : FIRST_OLD;
    reference->word = address_in(reference->object, model.spaces[reference->object]);
}

void check_reference(const checked_reference *reference)
{
    if (generations.runtime
            ? number_at(reference->word) != reference->object
            : reference->word != address_in(reference->object, model.spaces[reference->object]))
        ck_abort_msg("a reference to object %u is stale", reference->object);
}

/* Checks, and then perhaps assigns. */
static void use_reference(checked_reference *reference)
{
    check_reference(reference);
    if (random_below(100) < mutator.young_percent)
        assign_reference(reference, true);
}

static void update(void *context, const rw_batch *batch)
{
    (void)context;
    for (size_t i = 0; i < batch->count; i++) {
        uint32_t object = (uint32_t)(*batch->slots[i].word % (1U << SPACE_BITS) / WORD);
        assert_quietly(*batch->slots[i].word == address_in(object, model.spaces[object]));
        *batch->slots[i].word = address_in(object, model.next_spaces[object]);
    }
}

/* A full collection moves some old objects into the young range, as a compactor might. */
static uint8_t next_space(uint8_t now, bool is_minor)
{
    if (now >= FIRST_OLD && is_minor)
        return now;
    if (random_below(100) <
        (now < FIRST_OLD ? mutator.survival_percent : mutator.young_percent / 4))
        return now == FIRST_YOUNG ? SECOND_YOUNG : FIRST_YOUNG;
    return now == FIRST_OLD ? SECOND_OLD : FIRST_OLD;
}

static rw_scan_stats collect_model(bool is_minor)
{
    for (uint32_t i = 0; i < model.count; i++)
        model.next_spaces[i] = next_space(model.spaces[i], is_minor);
    rw_scan_stats met = {0};
    rw_visitor visitor = {.visit = update, .stats = &met};
    if (is_minor) {
        visitor.low = address_in(0, FIRST_YOUNG);
        visitor.high = address_in(0, FIRST_OLD);
        visitor.watermark_gap = mutator.gap;
    }
    assert_quietly(rw_scan(fixture.runtime, &visitor, &error) == RW_OK);
    rw_settle(fixture.runtime);
    memcpy(model.spaces, model.next_spaces, model.count);
    return met;
}

void collect_generations(bool is_minor)
{
    if (generations.runtime)
        collect_objects(is_minor);
    rw_scan_stats met = generations.runtime ? generations.met : collect_model(is_minor);
    mutator.frames_scanned = met.frames_compiled + met.frames_interpreted;
    mutator.fibers_scanned = met.fibers_scanned;
}

/* Runs, as a leaf, before each of the frame's calls. */
static void take_turn(mutator_frame *frame)
{
    if (frame->depth) {
        assert_quietly(frame->derived == frame->slot.word + DISTANCE);
    } else {
        frame->depth = model.next_depth;
        assign_reference(&frame->slot, false);
        assign_reference(&frame->reg, false);
    }
    use_reference(&frame->slot);
    use_reference(&frame->reg);
    frame->derived = frame->slot.word + DISTANCE;
    mutator_move move = mutator.choose((uint32_t)frame->depth);
    const uint8_t *const targets[] = {
        [MOVE_RETURN] = model.leave,
        [MOVE_CALL] = model.functions[random_below(FUNCTIONS)],
        [MOVE_CALL_SHARING] = model.functions[FUNCTIONS],
        [MOVE_ACT] = model.act,
    };
    frame->target = (rw_word)targets[move];
    frame->goes_on = move != MOVE_RETURN;
    model.next_depth = frame->depth + 1;
}

/* Each keeps its reference in another register, so that a far newer frame may be what saves it. */
static const uint8_t *add_function(uint32_t number)
{
    enum { SIZE = (sizeof(mutator_frame) + 2 * (size_t)WORD + 15) / 16 * 16 };
    const rw_register reg = nth_register(machine.callee_saved, (int)number);
    const rw_save save = {reg, AT(saved_register) - SIZE};
    test_function made =
        open_function(&fixture.code, (frame_description){"mutator", SIZE, &save, 1,
                                                         .allocator = &fixture.allocator.hooks});
    emit_turns(&made, (const void *)take_turn, reg,
               (turn_slots){AT(depth), AT(reg), AT(target), AT(goes_on)});
    rw_location slot = rw_in_slot(machine.sp, AT(slot));
    rw_builder_root(made.builder, slot, RW_REF);
    rw_builder_root(made.builder, rw_in_register(reg), RW_REF);
    rw_builder_derived(made.builder, rw_in_slot(machine.sp, AT(derived)), slot);
    emit_epilogue(&made);
    made.body.is_movable = true;
    made.body.shares_slots = number == FUNCTIONS;
    register_body(&made);
    return made.start;
}

static void act(void)
{
    mutator.act();
}

static void open_mutator(void)
{
    open_fixture(LOW_BITS);
    mutator = (mutator_state){.gap = 4};
    model.count = 0;
    model.next_depth = 1;
    for (uint32_t i = 0; i <= FUNCTIONS; i++)
        model.functions[i] = add_function(i);
    model.act = emit_thunk(&fixture.code, rw_exit_stub, act);
    model.leave = fixture.code.here;
    emit_return(&fixture.code);
    code_seal(&fixture.code);
}

static void close_mutator(void)
{
    close_generations();
    close_fixture();
}

TCase *add_mutator_case(Suite *suite, const char *name)
{
    TCase *tests = add_case(suite, name);
    tcase_add_checked_fixture(tests, open_mutator, close_mutator);
    return tests;
}

const void *mutator_code(void)
{
    model.next_depth = 1;
    return model.functions[0];
}

static rw_stack *running(void)
{
    return rw_running_stack ? rw_running_stack : fixture.stack;
}

void enter_mutator(void)
{
    rw_enter(running(), model.functions[0], NULL, NULL);
}

static void *describe(const rw_interpreter_record *record, void *newer, rw_interpreter_frame *frame)
{
    const interpreter_run *run = (const interpreter_run *)record;
    checked_reference *above = newer ? newer : run->frames + run->count;
    if (above == run->frames)
        return NULL;
    *frame = (rw_interpreter_frame){"interpreted", 0, 1, {{.slots = above - 1, .count = 1}}};
    return above - 1;
}

void open_run(interpreter_run *run, checked_reference *frames, bool has_barrier)
{
    *run = (interpreter_run){.frames = frames};
    rw_interpreter_open(running(), &run->record, describe, has_barrier);
}

void push_frame(interpreter_run *run)
{
    assign_reference(&run->frames[run->count], false);
    use_reference(&run->frames[run->count++]);
}

void pop_frame(interpreter_run *run)
{
    check_reference(&run->frames[--run->count]);
    if (run->count == 0)
        return;
    checked_reference *newest = &run->frames[run->count - 1];
    if (run->record.has_barrier)
        rw_interpreter_resume(running(), &run->record, newest);
    use_reference(newest);
}

void close_run(interpreter_run *run)
{
    while (run->count)
        pop_frame(run);
    assert_quietly(rw_interpreter_close(running(), &run->record, &error) == RW_OK);
}
