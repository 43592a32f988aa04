/* A native function that calls back. The C library sorts a pinned array in place, as native code,
 * and the program compares; which may sort in turn, to any depth. */
#include "vm/natives.h"
#include "vm/vm.h"

#include <stdlib.h>

struct sorting {
    struct task *task;
    struct function *compare;
    rw_handle numbers, context;
    rw_word thrown;
};

/* An exception cannot cross the C library's frames, so it waits until the sort has run out. */
static int call_back(const void *left, const void *right, void *context)
{
    struct sorting *sorting = context;
    struct task *task = sorting->task;
    if (task->unwinding)
        return 0;
    rw_native_leave(&task->thread->attached);
    /* An interpreted function has no prologue to check the machine stack. */
    if (task->stack_start - (uintptr_t)__builtin_frame_address(0) > task->stack_size)
        fail_overflow(sorting->compare);
    rw_word *arguments = interpreter_arguments(task, sorting->compare);
    arguments[0] = *sorting->context.slot;
    arguments[1] = *(const rw_word *)left;
    arguments[2] = *(const rw_word *)right;
    int64_t order = (int64_t)invoke(task, sorting->compare);
    if (task->unwinding)
        sorting->thrown = task->carried;
    rw_native_enter(&task->thread->attached);
    return (order > 0) - (order < 0);
}

rw_word native_sort(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    if (!a)
        fail_null(task, at, a, b);
    rw_runtime *runtime = task->vm->runtime;
    rw_error *error = &task->error;
    struct sorting sorting = {.task = task, .compare = at->callee};
    require(rw_handle_create_tracked(runtime, RW_HANDLE_PINNED, a, &sorting.numbers, error), error);
    require(rw_handle_create_tracked(runtime, RW_HANDLE_STRONG, b, &sorting.context, error), error);
    size_t length = rw_object_length((const void *)a);

    rw_scope scope;
    rw_scope_open(task->stack, &scope, &sorting.thrown, 1, RW_TAGGED);
    task->native_calls++;
    rw_native_enter(&task->thread->attached);
    qsort_r((void *)a, length, sizeof(rw_word), call_back, &sorting);
    rw_native_leave(&task->thread->attached);
    task->native_calls--;
    require(rw_scope_close(task->stack, &scope, error), error);

    require(rw_handle_destroy(runtime, sorting.context, error), error);
    require(rw_handle_destroy(runtime, sorting.numbers, error), error);
    task->carried = sorting.thrown;
    unwind_compiled(task);
    return 0;
}
