/* This file keeps the described frames, runs them, and checks what they found. */
#include "tests/support/frames_code.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

enum { MAX_TEST_FRAMES = 160, GUARD_SIZE = 1 << 16 };

static struct {
    test_frame frames[MAX_TEST_FRAMES];
    uint32_t count, next;
    void (*at_top)(void);
    char *guards; /* a page for each frame to fault on */
} described;

test_frame *add_frame(style chosen, leave how)
{
    ck_assert_uint_lt(described.count, MAX_TEST_FRAMES);
    test_frame *added = &described.frames[described.count];
    *added = (test_frame){.style = chosen, .leave = how};
    (void)snprintf(added->name, sizeof added->name, "frame%u", described.count++);
    return added;
}

value *add_value(test_frame *to, area where, uint32_t index, rw_type type, uint32_t object)
{
    if (to->value_count == MAX_VALUES)
        ck_abort_msg("too many values");
    value *added = &to->values[to->value_count++];
    *added = (value){.area = where, .index = index, .type = type, .object = object};
    return added;
}

value *add_derived(test_frame *to, area where, uint32_t index, const value *base, intptr_t distance)
{
    value *added = add_value(to, where, index, RW_REF, 0);
    added->base = base;
    added->distance = distance;
    added->pointee = base->pointee;
    return added;
}

value *add_stack_pointer(test_frame *to, area where, uint32_t index, const value *pointee)
{
    value *added = add_value(to, where, index, RW_STACK_POINTER, 0);
    added->pointee = pointee;
    return added;
}

static uintptr_t address_in(const value *of, bool moved)
{
    if (of->is_immediate)
        return 0;
    bool can_move = of->type < RW_PINNED || of->type == RW_INTERIOR;
    return moved && can_move ? new_address(of->object) : old_address(of->object);
}

rw_word value_word(const value *of, bool moved)
{
    const rw_word other_half = 0x5a5a5a5a;
    if (of->pointee)
        return value_word(of->pointee, moved);
    if (of->base)
        return address_in(of->base, moved) + (uintptr_t)of->distance;
    if (of->is_immediate)
        return immediate(of->object);
    rw_word word = encode(of->type, address_in(of, moved) + (uintptr_t)of->distance, of->index);
    if (of->type != RW_NARROW || of->area == REGISTER)
        return word;
    return of->is_high_half ? word << 32 | other_half : other_half << 32 | word;
}

static void run_next(void);

typedef struct interpreted_run {
    rw_interpreter_record record;
    const test_frame *frame;
    rw_word slots[MAX_VALUES];
    uint64_t bitmaps[RW_NARROW + 1][MAX_VALUES / 64 + 1];
} interpreted_run;

static void *describe(const rw_interpreter_record *record, void *newer, rw_interpreter_frame *frame)
{
    interpreted_run *run = (interpreted_run *)record;
    *frame = (rw_interpreter_frame){.name = run->frame->name, .span_count = RW_NARROW + 1};
    for (uint32_t type = 0; type < RW_NARROW + 1; type++)
        frame->spans[type] = (rw_span){.slots = run->slots,
                                       .stride = sizeof(rw_word),
                                       .count = run->frame->value_count,
                                       .type = (rw_type)type,
                                       .bitmap = run->bitmaps[type]};
    return newer ? NULL : run;
}

static void run_in_c(test_frame *running)
{
    interpreted_run run = {.record.describe = describe, .frame = running};
    for (uint32_t i = 0; i < running->value_count; i++) {
        run.slots[i] = value_word(&running->values[i], false);
        if (running->values[i].type != RW_INT)
            run.bitmaps[running->values[i].type][i / 64] |= UINT64_C(1) << i % 64;
    }
    rw_scope scope;
    if (running->style == SCOPE)
        rw_scope_open(fixture.stack, &scope, run.slots, running->value_count, RW_REF);
    else
        rw_interpreter_open(fixture.stack, &run.record, describe, false);
    run_next();
    assert_ok(rw_record_pop(fixture.stack,
                            running->style == SCOPE ? &scope.record : &run.record.record, &error));
    for (uint32_t i = 0; i < running->value_count; i++)
        running->values[i].found = run.slots[i];
}

/* What C has left there could pass for a pointer, in a word that a frame does not set. */
__attribute__((noinline, no_sanitize("address", "thread"))) static void clear_stack(void)
{
    volatile rw_word words[1024];
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = 0;
}

static void run_next(void)
{
    static const rw_type integers[8 + ARGUMENT_WORDS] = {
        RW_INT, RW_INT, RW_INT, RW_INT, RW_INT, RW_INT,
        RW_INT, RW_INT, RW_INT, RW_INT, RW_INT, RW_INT,
    };
    if (described.next == described.count) {
        described.at_top();
        return;
    }
    test_frame *next = &described.frames[described.next++];
    if (next->style >= COMPILED_STYLES) {
        run_in_c(next);
        return;
    }
    while (described.frames[described.next - 1].leave == CALL)
        described.next++;
    rw_signature signature = {integers, machine.argument_count + ARGUMENT_WORDS};
    clear_stack();
    rw_enter(fixture.stack, next->start, &signature, (const rw_word[8 + ARGUMENT_WORDS]){0});
}

static const void *on_resolve(rw_resolver *resolver, rw_exit_record *record)
{
    (void)resolver;
    run_next();
    return rw_resolve_return(record, &(rw_result){0});
}

static void on_poll(rw_stack *stack, rw_exit_record *record)
{
    ck_assert_ptr_eq(stack->top, record);
    run_next();
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number;
    size_t offset = (size_t)((char *)info->si_addr - described.guards);
    ck_assert_msg(offset < (size_t)MAX_TEST_FRAMES * GUARD_SIZE, "a fault at %p", info->si_addr);
    rw_signal_record record;
    rw_signal_push(fixture.stack, &record, context);
    run_next();
    rw_signal_pop(fixture.stack, &record, context);
    mprotect(info->si_addr, GUARD_SIZE, PROT_READ);
}

static void do_nothing(void)
{
}

static void compile_frames(void)
{
    static rw_resolver resolver = {.resolve = on_resolve};
    for (size_t i = described.count; i-- > 0;) {
        ways_on ways = {{
            [EXIT] = (const void *)run_next,
            [RESOLVE] = &resolver,
            [POLL] = (const void *)rw_poll_stub,
            [FAULT] = (const void *)((uintptr_t)described.guards + i * GUARD_SIZE),
            [NATIVE] = (const void *)run_next,
            [CALL] =
                i + 1 < described.count ? described.frames[i + 1].start : (const void *)do_nothing,
        }};
        if (described.frames[i].style < COMPILED_STYLES)
            compile_test_frame(&described.frames[i], &ways);
    }
    seal_code();
    for (test_frame *at = described.frames; at < described.frames + described.count; at++) {
        if (at->style < COMPILED_STYLES) {
            at->code = rw_code_find(fixture.runtime, at->start);
            rw_code_set_context(at->code, at);
        }
    }
}

const void *compile_for_fiber(void)
{
    compile_frames();
    described.count = 0;
    return described.frames[0].start;
}

void run_frames(void (*at_top)(void))
{
    const size_t guards_size = (size_t)MAX_TEST_FRAMES * GUARD_SIZE;
    described.guards = mmap(NULL, guards_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    compile_frames();
    struct sigaction handler = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER}, old;
    sigaction(SIGSEGV, &handler, &old);
    fixture.stack->poll = on_poll;
    described.at_top = must_run(at_top);
    described.next = 0;
    run_next();
    ck_assert_ptr_null(fixture.stack->top);
    sigaction(SIGSEGV, &old, NULL);
    munmap(described.guards, guards_size);
    described.count = 0;
}

void assert_frame(const test_frame *checked, bool moved)
{
    for (uint32_t i = 0; i < checked->value_count; i++) {
        const value *at = &checked->values[i];
        if (at->found != value_word(at, moved))
            ck_abort_msg(
                "%s (style %d, leave %d), area %d, index %u: 0x%zx became 0x%zx, not 0x%zx",
                checked->name, checked->style, checked->leave, at->area, at->index,
                value_word(at, false), at->found, value_word(at, moved));
    }
}

void check_frames_with(void (*at_top)(void))
{
    uint32_t count = described.count;
    run_frames(at_top);
    for (uint32_t i = 0; i < count; i++)
        assert_frame(&described.frames[i], true);
}

void check_frames(void)
{
    check_frames_with(collect_or_fail);
}
