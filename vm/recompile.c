/* Takes compiled code back, with the world stopped: after a wrong guess, when a function is
 * redefined, and when the debugger comes or goes. */
#include "vm/natives.h"
#include "vm/vm.h"

/* The caller unbinds the calls before the world goes on. */
static void replace_body(struct vm *vm, struct function *function, struct body *body)
{
    outgrow(vm, atomic_exchange(&function->body, body));
}

/* The body's other frames go on, since its guards keep them right. */
void withdraw_guess(struct vm *vm, const struct body *body, struct instruction *at)
{
    rw_error error;
    require(rw_world_stop(vm->runtime, RW_NO_TIMEOUT, &error), &error);
    at->has_misled = true;
    if (body->function->body == body) {
        body->function->withdrawals++;
        replace_body(vm, body->function, NULL);
        unbind_calls(vm);
    }
    rw_world_resume(vm->runtime);
}

static bool inlines(const struct body *body, const struct function *function)
{
    for (uint32_t i = 0; body && i < body->inlined_count; i++)
        if (body->inlined[i] == function)
            return true;
    return false;
}

static rw_status mark_if_it_inlines(void *function, const rw_cursor *cursor, rw_decision *decision,
                                    rw_error *error)
{
    (void)error;
    if (inlines(rw_code_context(cursor->frame.code), function))
        decision->reasons = FOR_REDEFINITION;
    return RW_OK;
}

rw_word native_redefine(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    (void)b;
    struct vm *vm = task->vm;
    const struct program *program = vm->program;
    rw_error *error = &task->error;
    rw_rewrite *rewrite = NULL;
    require(rw_world_stop(vm->runtime, RW_NO_TIMEOUT, error), error);
    require(rw_rewrite_prepare(vm->runtime, mark_if_it_inlines, at->callee, &rewrite, error),
            error);
    rw_rewrite_commit(rewrite);
    at->callee->definition = program->functions[a];
    for (uint32_t i = 0; i < program->function_count; i++)
        if (inlines(program->functions[i]->body, at->callee))
            replace_body(vm, program->functions[i], NULL);
    unbind_calls(vm);
    find_unused_bodies(vm);
    rw_world_resume(vm->runtime);
    return 0;
}

struct switching {
    struct vm *vm;
    bool has_traps;
    struct body **bodies; /* the new ones, by function */
};

/* A marked frame is bound for the interpreter, which suits the debugger either way. */
static rw_status switch_frame(void *context, const rw_cursor *cursor, rw_decision *decision,
                              rw_error *error)
{
    const struct switching *switching = context;
    const struct body *old = rw_code_context(cursor->frame.code);
    if (old->tier == TIER_OPT || rw_frame_reasons(cursor)) {
        decision->reasons = FOR_DEBUGGER;
        return RW_OK;
    }
    struct body **body = &switching->bodies[old->function->index];
    if (!*body)
        *body = jit_compile(switching->vm, old->function, TIER_BASELINE, switching->has_traps);
    if (!*body)
        return rw_fail(error, RW_ERR_MEMORY, "%s could not be compiled", old->function->name);
    decision->pc = (const char *)(*body)->start + (*body)->returns[cursor->frame.position];
    return RW_OK;
}

rw_status switch_debugger(struct vm *vm, bool attaches, rw_error *error)
{
    const struct program *program = vm->program;
    struct pool pool = {0};
    struct body **bodies = pool_allocate(&pool, program->function_count, sizeof(struct body *));
    struct switching switching = {vm, attaches, bodies};
    rw_rewrite *rewrite = NULL;
    rw_status status = rw_rewrite_prepare(vm->runtime, switch_frame, &switching, &rewrite, error);
    for (uint32_t i = 0; i < program->function_count; i++) {
        if (status == RW_OK)
            replace_body(vm, program->functions[i], bodies[i]);
        else
            outgrow(vm, bodies[i]);
    }
    if (status == RW_OK) {
        rw_rewrite_commit(rewrite);
        unbind_calls(vm);
        vm->debugger.is_attached = attaches;
    }
    pool_free(&pool);
    return status;
}
