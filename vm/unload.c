/* Unloads the bodies that functions have outgrown. Calls are bound only to a function's present
 * body, and no safepoint comes between choosing a body and building its frame. So when the world is
 * stopped, an outgrown body that is on no stack can never run again. */
#include "vm/vm.h"

#include <sys/mman.h>

void outgrow(struct vm *vm, struct body *body)
{
    if (body) {
        body->next = vm->outgrown;
        vm->outgrown = body;
    }
}

static void note_frame(void *context, const rw_code *code)
{
    (void)context;
    ((struct body *)rw_code_context(code))->is_on_stack = true;
}

static void sift_outgrown(struct vm *vm)
{
    for (struct body *body = vm->outgrown; body; body = body->next)
        body->is_on_stack = false;
    rw_error error;
    require(rw_code_on_stacks(vm->runtime, note_frame, NULL, &error), &error);
    for (struct body **link = &vm->outgrown, *body; (body = *link);) {
        if (body->is_on_stack) {
            link = &body->next;
        } else {
            *link = body->next;
            body->next = atomic_exchange(&vm->unused, body);
        }
    }
}

void find_unused_bodies(struct vm *vm)
{
    if (vm->outgrown)
        sift_outgrown(vm);
    if (vm->unused)
        __atomic_fetch_or(&this_thread.attached.request, POLL_TO_UNLOAD, __ATOMIC_RELAXED);
}

/* Returns the next of its list. */
static struct body *unload(const struct vm *vm, const struct body *body)
{
    struct body gone = *body;
    rw_code_unregister(vm->runtime, gone.code);
    munmap(gone.start, gone.size);
    pool_free(&gone.pool);
    return gone.next;
}

/* Other threads run meanwhile, but none can collect, since this one is managed. */
void unload_unused_bodies(const struct task *task)
{
    struct vm *vm = task->vm;
    __atomic_fetch_and(&task->thread->attached.request, ~(rw_word)POLL_TO_UNLOAD, __ATOMIC_RELAXED);
    for (struct body *body = atomic_exchange(&vm->unused, NULL); body; body = unload(vm, body))
        vm->bodies_unloaded++;
}

void unload_all_bodies(struct vm *vm)
{
    while (vm->unused)
        vm->unused = unload(vm, vm->unused);
    while (vm->outgrown)
        vm->outgrown = unload(vm, vm->outgrown);
    for (uint32_t i = 0; i < vm->program->function_count; i++)
        if (vm->program->functions[i]->body)
            unload(vm, vm->program->functions[i]->body);
}
