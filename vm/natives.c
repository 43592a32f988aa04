#include "vm/natives.h"
#include "vm/output.h"
#include "vm/vm.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* All natives have one signature, and most need only part of it. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

rw_word fail_null(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    fail_at(at->where, "null reference");
}

rw_word fail_division(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    fail_at(at->where, "division by zero");
}

rw_word fail_index(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    fail_at(at->where, "index %" PRId64 " is outside an array of length %" PRIu64, (int64_t)a, b);
}

rw_word fail_length(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    fail_at(at->where, "length %" PRId64 " is outside 0 to %" PRIu32, (int64_t)a, UINT32_MAX);
}

rw_word *allocate(struct task *task, const struct type *type, rw_word length, struct position where)
{
    stress_frames(task);
    rw_word *object =
        rw_allocate(task->thread->mutator, &type->class, (uint32_t)length, &task->error);
    if (object)
        return object;
    if (task->error.status == RW_ERR_HEAP_FULL || task->error.status == RW_ERR_MEMORY)
        fail_at(where, "cannot allocate %s: %s", type->name, task->error.message);
    fail_at(where, "a collection failed: %s", task->error.message);
}

static rw_word *allocate_elements(struct task *task, const struct instruction *at, rw_word length)
{
    if (length > UINT32_MAX)
        fail_length(task, at, length, 0);
    return allocate(task, at->type, length, at->where);
}

rw_word native_new(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    return (rw_word)allocate_elements(task, at, at->op == OP_NEW_ARRAY ? a : 0);
}

rw_word native_join(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    if (!a || !b)
        fail_null(task, at, a, b);
    const char *parts[] = {(const char *)a, (const char *)b};
    size_t left = rw_object_length(parts[0]), right = rw_object_length(parts[1]);
    rw_scope scope;
    rw_scope_open(task->stack, &scope, parts, 2, RW_REF);
    char *joined = (char *)allocate_elements(task, at, left + right);
    require(rw_scope_close(task->stack, &scope, &task->error), &task->error);
    memcpy(mempcpy(joined, parts[0], left), parts[1], right);
    return (rw_word)joined;
}

static rw_word untag(rw_word any)
{
    return (rw_word)((int64_t)any >> 1);
}

rw_word native_box(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    rw_word small = a << 1 | SMALL_INTEGER_TAG;
    if (at->type->kind == TYPE_INT && untag(small) == a)
        return small;
    rw_word *box = allocate(task, at->type, 0, at->where);
    *box = a;
    return (rw_word)box;
}

const struct type *dynamic_type(const struct task *task, rw_word any)
{
    if (any & SMALL_INTEGER_TAG)
        return task->vm->program->types[TYPE_INT];
    return any ? type_of(task->vm, any) : task->vm->program->types[TYPE_NULL];
}

/* `type` is the dynamic type. */
static rw_word unbox(const struct type *type, rw_word any)
{
    if (any & SMALL_INTEGER_TAG)
        return untag(any);
    return !any || is_root(type->storage) ? any : *(const rw_word *)any;
}

rw_word native_is(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    return is_subtype(dynamic_type(task, a), at->type);
}

rw_word native_cast(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    const struct type *type = dynamic_type(task, a);
    if (!is_subtype(type, at->type) && (a || !is_root(at->type->storage)))
        fail_at(at->where, "cannot cast %s to %s", type->name, at->type->name);
    return unbox(type, a);
}

rw_word native_to_float(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    return from_float((double)(int64_t)a);
}

rw_word native_to_int(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    double real = to_float(a);
    if (!(real >= -0x1p63 && real < 0x1p63))
        fail_at(at->where, "this float does not fit in an int");
    return (rw_word)(int64_t)real;
}

rw_word native_print(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    const struct type *type = at->type;
    if (is_root(type->storage)) {
        type = dynamic_type(task, a);
        a = unbox(type, a);
    }
    flockfile(stdout);
    /* The sign of a NaN depends on the processor and on the order of operands. */
    if (type->kind == TYPE_FLOAT)
        printf("%.15g", isnan(to_float(a)) ? NAN : to_float(a));
    else if (type->kind == TYPE_INT)
        printf("%" PRId64, (int64_t)a);
    else if (type->kind == TYPE_BOOL)
        printf("%s", a ? "true" : "false");
    else if (a && type->kind == TYPE_STRING)
        (void)fwrite((const char *)a, 1, rw_object_length((const char *)a), stdout);
    else
        printf("%s", type->name);
    check_output();
    funlockfile(stdout);
    return 0;
}

rw_word native_end_line(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    flockfile(stdout);
    putchar('\n');
    check_output();
    funlockfile(stdout);
    return 0;
}

rw_word native_arg(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    const struct options *options = task->vm->options;
    if (a >= options->argument_count)
        return b;
    const char *text = options->arguments[a];
    char *end = NULL;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (errno || end == text || *end)
        fail_at(at->where, "the argument '%s' is not an int", pool_escape(&(struct pool){0}, text));
    return (rw_word)value;
}

rw_word native_clock(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return from_float((double)now.tv_sec + (double)now.tv_nsec / 1e9);
}

rw_word native_sleep(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    double seconds = to_float(a);
    if (!(seconds >= 0 && seconds <= INT32_MAX))
        fail_at(at->where, "the time to sleep is outside 0 to %" PRId32 " seconds", INT32_MAX);
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    long nanoseconds = end.tv_nsec + (long)(fmod(seconds, 1) * 1e9);
    end.tv_sec += (time_t)seconds + nanoseconds / 1000000000;
    end.tv_nsec = nanoseconds % 1000000000;
    /* The profiler's signals interrupt it. */
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
        continue;
    return 0;
}

/* NOLINTEND(misc-unused-parameters) */
