/* This file runs chains of frames, and checks and logs what each frame finds. */
#include "roots/stack/state.h"
#include "tests/roots/deopt/support/chain_code.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

test_chains chains;

/* A result that is no reference still looks like one. */
rw_result result_of(uint32_t number)
{
    uint32_t object = FIRST_RESULT + number;
    rw_word first = chains.result_type == RW_REF ? address_of(object) : old_address(object);
    return (rw_result){{first, 1000 + number}, {old_address(object), 2000 + number}};
}

bool is_known(const rw_result *result)
{
    rw_word number = result->integers[1] - 1000;
    rw_result known = result_of(number <= EXCEPTION ? (uint32_t)number : 0);
    return memcmp(result, &known, sizeof known) == 0;
}

void note(const char *event, const frame *in, const rw_result *result)
{
    char number[16] = "", from[24] = "";
    if (in)
        (void)snprintf(number, sizeof number, "%u", in->number);
    if (is_known(result))
        (void)snprintf(from, sizeof from, "<%zu", result->integers[1] - 1000);
    size_t used = strlen(chains.log);
    (void)snprintf(chains.log + used, sizeof chains.log - used, "%s%s%s%s", used ? " " : "", event,
                   number, from);
}

static rw_word register_word(const frame *in, uint32_t index)
{
    uint32_t object = object_of(in, IN_REGISTERS + index);
    return holds_reference(in, index) ? address_of(object) : old_address(object);
}

/* What the frame should hold now, apart from what it borrows. */
static void set_words(const frame *in, frame_words *words, uintptr_t object)
{
    words->reference = address_of(object_of(in, IN_SLOT));
    words->integer = UINT64_C(0x1122334400000000) + in->number + 50;
    memset(&words->dead, POISON, sizeof words->dead);
    words->plain = object;
    words->tagged = encode(RW_TAGGED, object, 0);
    words->derived = object + sizeof words->object;
    words->object[0] = chains.has_objects ? address_of(object_of(in, IN_FIELD)) : 0;
    words->object[1] = old_address(object_of(in, IN_FIELD));
    for (uint32_t i = 0; i < in->register_count; i++)
        words->registers[i] = register_word(in, i);
}

void fill_frame(frame *filled, frame_words *words)
{
    set_words(filled, words, (uintptr_t)words->object);
    words->borrowed = filled->is_first ? 0 : filled[-1].lent;
    filled->lent = chains.has_objects ? (rw_word)words->object : 0;
    filled->stack = rw_running_stack;
}

void check_frame(const frame *checked, frame_words *words, const char *event)
{
    frame_words expected = *words;
    set_words(checked, &expected, (uintptr_t)words->object);
    for (size_t i = 0; i < sizeof expected / sizeof(rw_word); i++)
        if (((rw_word *)words)[i] != ((rw_word *)&expected)[i])
            ck_abort_msg("word %zu of frame %u is wrong, after: %s", i, checked->number,
                         chains.log);
    if (words->borrowed)
        assert_quietly(*(rw_word *)words->borrowed == address_of(object_of(checked - 1, IN_FIELD)));
    note(event, checked, &words->result);
    words->result = result_of(checked->number);
}

static void *describe_run(const rw_interpreter_record *record, void *newer,
                          rw_interpreter_frame *described)
{
    interpreted *run = (interpreted *)record;
    *described = run->frame;
    return newer ? NULL : run;
}

void push_interpreted(rw_stack *stack, interpreted *run, uint32_t position, rw_span span)
{
    *run = (interpreted){.frame = {"interpreted", position, 1, {span}}};
    rw_interpreter_open(stack, &run->record, describe_run, false);
}

/* Between two compiled runs lie a scope and an interpreter frame. */
void go_on(frame *from)
{
    if (from->is_last) {
        chains.at_top();
        from->returned = result_of(from->number + 1);
        return;
    }
    uint32_t object = object_of(from, IN_SCOPE);
    rw_word slots[4] = {address_of(object), from->lent, address_of(object), from->lent};
    rw_scope scope;
    interpreted run;
    rw_scope_open(from->stack, &scope, slots, 2, RW_REF);
    push_interpreted(from->stack, &run, 0, (rw_span){.slots = slots + 2, .count = 2});
    from->returned = rw_enter(from->stack, from[1].start, NULL, NULL);
    assert_ok(rw_interpreter_close(from->stack, &run.record, &error));
    assert_ok(rw_scope_close(from->stack, &scope, &error));
    for (size_t i = 0; i < 4; i++)
        ck_assert_uint_eq(slots[i], i % 2 ? from->lent : address_of(object));
}

static const void *on_resolve(rw_resolver *resolver, rw_exit_record *record)
{
    frame *from = (frame *)resolver;
    go_on(from);
    return rw_resolve_return(record, &from->returned);
}

static void on_poll(rw_stack *stack, rw_exit_record *record)
{
    (void)record;
    rw_cursor cursor;
    rw_cursor_start(&cursor, stack);
    assert_quietly(rw_cursor_next(&cursor, &error) && rw_cursor_next(&cursor, &error));
    go_on(&chains.frames[cursor.frame.method / LEVELS]);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    ck_assert(number == SIGSEGV && !info->si_addr);
    rw_signal_record record;
    rw_signal_push(fixture.stack, &record, context);
    chains.at_top();
    ck_abort_msg("a frame cannot go on from its fault");
}

static void open_chains(void)
{
    open_fixture(LOW_BITS);
    fixture.deoptimize = on_deopt;
    fixture.frame_popped = on_pop;
    chains = (test_chains){.result_type = RW_REF};
    memset(traced_objects, 0, sizeof traced_objects);
}

static void close_chains(void)
{
    for (const rw_stack *stack = NULL; (stack = rw_stack_next(fixture.runtime, stack));)
        ck_assert(rw_state_of(stack)->barriers.table.count == 0 && !stack->top);
    close_fixture();
}

TCase *add_chain_case(Suite *suite, const char *name)
{
    TCase *tests = add_case(suite, name);
    tcase_add_checked_fixture(tests, open_chains, close_chains);
    return tests;
}

static void add_frame(way how, bool is_first, bool is_last)
{
    ck_assert_uint_lt(chains.count, MAX_FRAMES);
    frame *added = &chains.frames[chains.count];
    *added = (frame){{.resolve = on_resolve}, chains.count++, how, is_first, .is_last = is_last};
    uint64_t mask = machine.callee_saved | (uint64_t)machine.saved_floats << 32;
    for (; mask && (added->number % 2 == 0 || !added->register_count); mask &= mask - 1) {
        int bit = __builtin_ctzll(mask);
        added->registers[added->register_count++] =
            (rw_register)(bit < 32 ? bit : machine.first_float + bit - 32);
    }
    added->expected[OUTER_REFERENCE].object = object_of(added, IN_SLOT);
    added->expected[OUTER_MONITOR].object = object_of(added, IN_SLOT);
    added->expected[MIDDLE_CONSTANT].bits = added->number;
    added->expected[MIDDLE_MONITOR].object = object_of(added, IN_REGISTERS);
    added->expected[INNER_REFERENCE].object = object_of(added, IN_REGISTERS);
    added->expected[INNER_INTEGER].bits = added->number + 50;
}

uint32_t add_frames(const way *ways, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_frame(ways[i], i == 0, i == count - 1);
    return chains.count - (uint32_t)count;
}

static void compile_frames(void)
{
    if (chains.frames[0].start)
        return;
    for (uint32_t i = chains.count; i-- > 0;)
        compile_frame(&chains.frames[i]);
    seal_code();
    for (uint32_t i = 0; i < chains.count; i++)
        chains.frames[i].code = rw_code_find(fixture.runtime, chains.frames[i].start);
    if (chains.frames[chains.count - 1].way == FAULT)
        sigaction(SIGSEGV,
                  &(struct sigaction){.sa_sigaction = on_fault,
                                      .sa_flags = (int)(SA_SIGINFO | SA_NODEFER | SA_RESETHAND)},
                  NULL);
}

void run_chain(rw_stack *stack, uint32_t first, void (*at_top)(void))
{
    compile_frames();
    stack->poll = on_poll;
    chains.at_top = must_run(at_top);
    rw_result result = rw_enter(stack, chains.frames[first].start, NULL, NULL);
    note("end", NULL, &result);
}

rw_stack *park_chain(uint32_t first)
{
    compile_frames();
    rw_stack *fiber =
        make_fiber((rw_fiber_options){.start = chains.frames[first].start, .is_compiled = true});
    if (chains.has_objects)
        rw_stack_allow_objects(fiber, NULL, 0);
    resume(fixture.stack, fiber, 0);
    return fiber;
}

rw_cursor cursor_at(uint32_t number, uint32_t level)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, chains.frames[number].stack);
    do
        assert_quietly(rw_cursor_next(&cursor, &error));
    while (cursor.frame.kind != RW_FRAME_COMPILED ||
           cursor.frame.method != describe_level(number, level).method);
    return cursor;
}

void mark(uint32_t number, uint32_t reasons)
{
    rw_cursor cursor = cursor_at(number, number % LEVELS);
    assert_ok(rw_frame_mark(&cursor, reasons, &error));
}

void watch(uint32_t number)
{
    rw_cursor cursor = cursor_at(number, number % LEVELS);
    assert_ok(rw_frame_watch(&cursor, chains.result_type, &chains.frames[number], &error));
}

void throw_to(uint32_t number)
{
    rw_cursor cursor = cursor_at(number, number % LEVELS);
    rw_result exception = result_of(EXCEPTION);
    assert_ok(rw_frame_drop(&cursor, chains.frames[number].catches_at, &exception, &error));
    ck_abort_msg("the drop returned");
}
