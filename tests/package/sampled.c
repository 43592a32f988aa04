/* A host that names every stub, by call and by address. Its compiled code calls each stub that
 * returns, and C code in two objects, one instruction at a time; every sample must be whole. */
#include "tests/machine/code.h"
#include "tests/roots/profile/support/stepper.h"

#include <err.h>
#include <rootwalk/sample.h>
#include <rootwalk/thunk.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FRAME_SIZE = 32, ROOM = 8, FIBER_SIZE = 1 << 18 };

static rw_stack *stack, *fiber;
static code_buffer code;
static const uint8_t *first_call;
static rw_error error;
static int arrivals;

static volatile bool is_in_calls, has_yielded;
static volatile size_t samples, faulty_samples;
static volatile uintptr_t first_faulty;

static void check(rw_status status)
{
    if (status != RW_OK)
        errx(1, "%s", error.message);
}

void arrive(void);
void arrive(void)
{
    arrivals++;
}

void thunk(void);
RW_EXIT_THUNK(thunk, arrive, 0);

static void poll(rw_stack *polled, rw_exit_record *record)
{
    (void)polled;
    (void)record;
    arrive();
}

static const void *resolve(rw_resolver *resolver, rw_exit_record *record)
{
    (void)resolver;
    (void)record;
    return (const void *)arrive;
}

/* Nothing else calls these two, so the loader binds them meanwhile. In a static program, strrchr
 * goes through a PLT entry all the same, where it has several versions. */
static void call_libc(void)
{
    static const char *volatile text = "text";
    arrivals += getppid() >= 0 && strrchr(text, 'x');
}

/* Being a jump, it has the loader run directly above the compiled frame. */
static pid_t jump_to_libc(void)
{
    return getpgrp();
}

/* A call by name, which is a jump if the compiler optimises. */
#define BY_NAME(stub)                                                                              \
    void call_##stub(void);                                                                        \
    void call_##stub(void)                                                                         \
    {                                                                                              \
        stub();                                                                                    \
    }
BY_NAME(rw_exit_stub)
BY_NAME(rw_native_stub)
BY_NAME(rw_resolve_stub)
BY_NAME(rw_poll_stub)
BY_NAME(rw_guard_stub)
BY_NAME(rw_yield_stub)

void (*volatile address)(void);

/* Returns how many times the code should arrive. */
static int assemble(void)
{
    static rw_resolver resolver = {.resolve = resolve};
    address = rw_guard_stub;
    address = rw_yield_stub;
    code_open(&code, 4096);
    emit_open_frame(&code, FRAME_SIZE);
    first_call = code.here;
    emit_call(&code, (const void *)call_libc);
    emit_call(&code, (const void *)jump_to_libc);
    emit_call(&code, (const void *)thunk);
    emit_stub_call(&code, rw_exit_stub, (const void *)arrive, 1);
    emit_stub_call(&code, rw_native_stub, (const void *)arrive, 1);
    emit_stub_call(&code, rw_resolve_stub, &resolver, 0);
    emit_call(&code, (const void *)rw_poll_stub);
    emit_call(&code, (const void *)call_rw_poll_stub);
    emit_call(&code, (const void *)call_rw_yield_stub);
    emit_close_frame(&code, FRAME_SIZE);
    emit_return(&code);
    code_seal(&code);
    return 7;
}

static void register_code(rw_runtime *runtime)
{
    rw_step step = {machine.sp, FRAME_SIZE, FRAME_SIZE, .return_offset = -8};
    rw_builder *builder = rw_builder_create(NULL);
    rw_builder_rule(builder, 0, &step);
    rw_map *map = NULL;
    rw_body body = {"caller", (uint32_t)(code.here - code.start), .step = step};
    check(rw_builder_finish(builder, &body, &map, &error));
    check(rw_code_register(runtime, code.start, map, NULL, &error));
    rw_map_destroy(map);
    rw_builder_destroy(builder);
}

static bool is_whole(const void *context)
{
    rw_sample_frame frames[ROOM];
    rw_sample sample = rw_sample_take(stack, context, frames, ROOM);
    size_t count = sample.count;
    return !sample.is_partial && count >= 2 && frames[count - 1].kind == RW_FRAME_ENTRY &&
           strcmp(frames[count - 2].name, "caller") == 0 &&
           (count == 2 || (count == 3 && frames[0].kind != RW_FRAME_COMPILED));
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    uintptr_t pc = stepper_arrive(context).pc;
    is_in_calls |= pc == (uintptr_t)first_call;
    if (is_in_calls && rw_running_stack != fiber) {
        has_yielded = true;
        return;
    }
    samples += is_in_calls;
    if (is_in_calls && !is_whole(context) && !faulty_samples++)
        first_faulty = pc;
    stepper_continue(context);
}

int main(void)
{
    static char memory[FIBER_SIZE];
    rw_runtime *runtime;
    check(rw_runtime_create(NULL, &runtime, &error));
    check(rw_stack_create(runtime, &stack, &error));
    int expected = assemble();
    register_code(runtime);
    rw_fiber_options options = {memory, sizeof memory, code.start, .is_compiled = true};
    check(rw_fiber_create(runtime, &options, &fiber, &error));
    fiber->poll = poll;

    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    (void)raise(SIGTRAP);
    rw_word value = 0;
    check(rw_fiber_resume(stack, fiber, &value, &error));
    check(rw_fiber_resume(stack, fiber, &value, &error));

    if (arrivals != expected || !has_yielded || rw_fiber_state_of(fiber) != RW_FIBER_FINISHED)
        errx(1, "%d of %d calls arrived, or the fiber did not yield and end", arrivals, expected);
    if (faulty_samples)
        errx(1, "%zu of %zu samples are not whole; the first is at %#zx, where main is at %p",
             faulty_samples, samples, (size_t)first_faulty, (void *)main);
    printf("%zu whole samples\n", samples);
    return 0;
}
