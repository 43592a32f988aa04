/* Threads, and what they have in common with fibers: beginning a task, and polling. */
#include "vm/natives.h"
#include "vm/profile.h"
#include "vm/vm.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    FIRST_STACK_SIZE = 16 << 10,
    /* Beyond the limit that prologues check: for the collector, the JIT and the C library. */
    STACK_RESERVE = 4 << 20,
    STACK_GUARD = 64 << 10,
};

/* One mapping holds a guard, a thread's machine stack, this, and the interpreter's stack. */
struct launch {
    struct task task;
    rw_handle object; /* main's thread has none */
    pthread_t id;
    char *memory;
    size_t size;
};

__thread struct thread this_thread;

void safepoint(struct task *task)
{
    rw_thread_poll(&task->thread->attached);
    stress_frames(task);
    require(rw_heap_stress(task->vm->heap, &task->error), &task->error);
    if (__atomic_load_n(&task->thread->attached.request, __ATOMIC_RELAXED) & POLL_TO_UNLOAD)
        unload_unused_bodies(task);
}

static void poll_stack(rw_stack *stack, rw_exit_record *record)
{
    (void)record;
    safepoint(stack->context);
}

void begin_task(struct task *task, rw_stack *stack)
{
    stack->poll = poll_stack;
    task->stack = stack;
    task->thread = &this_thread;
    task->id = ++task->vm->tasks_started;
    task->random = scramble(task->vm->options->seed) + (task->id << 32);
    task->stack_start = (uintptr_t)__builtin_frame_address(0);
    task->stack_limit = task->stack_start - FIRST_STACK_SIZE;
}

/* The object lets go of the arguments, so that they live only as long as the function needs. */
void run_task(struct task *task, rw_word *object)
{
    struct function *function = type_of(task->vm, (rw_word)object)->function;
    size_t size = function->stack_check.signature.count * sizeof(rw_word);
    memcpy(interpreter_arguments(task, function), &object[TASK_ARGUMENTS], size);
    memset(&object[TASK_ARGUMENTS], 0, size);
    invoke(task, function);
    check_caught(task);
}

/* A thread object's first field says whether it has ended. */
static bool has_ended(const struct task *task, rw_word object)
{
    (void)task;
    return atomic_load((atomic_uintptr_t *)object);
}

static void run_object(struct task *task, rw_handle object)
{
    run_task(task, (rw_word *)*object.slot);
    atomic_store((atomic_uintptr_t *)*object.slot, true);
    announce(&task->vm->thread_ended);
    require(rw_handle_destroy(task->vm->runtime, object, &task->error), &task->error);
}

static void reap(const struct launch *ended)
{
    if (ended) {
        pthread_join(ended->id, NULL);
        munmap(ended->memory, ended->size);
    }
}

static void *run_thread(void *context)
{
    struct launch *launch = context;
    struct task *task = &launch->task;
    struct vm *vm = task->vm;
    rw_thread *attached = &this_thread.attached;
    rw_error *error = &task->error;
    require(rw_thread_attach(vm->runtime, attached, "of rwvm", error), error);
    require(rw_mutator_create(vm->heap, &this_thread.mutator, error), error);
    if (vm->options->stress != RW_STRESS_OFF || vm->options->deopt_stress)
        __atomic_fetch_or(&attached->request, POLL_FOR_STRESS, __ATOMIC_RELAXED);
    attached->stack->context = task;
    rw_stack_allow_objects(attached->stack, launch->memory,
                           (size_t)((char *)launch - launch->memory));
    begin_task(task, attached->stack);
    start_sampling(vm);
    if (launch->object.slot)
        run_object(task, launch->object);
    else
        run_main(task);
    stop_sampling();
    rw_mutator_destroy(this_thread.mutator);
    require(rw_thread_detach(attached, error), error);

    /* No thread can unmap its own stack, so each does that for the one that ended before it. */
    launch->id = pthread_self();
    reap(atomic_exchange(&vm->last_ended, launch));
    if (--vm->thread_count == 0)
        sem_post(&vm->finished);
    return NULL;
}

static void start_thread(struct vm *vm, rw_handle object, struct position where)
{
    size_t limit = (vm->options->stack_limit + STACK_GUARD - 1) / STACK_GUARD * STACK_GUARD;
    size_t machine_size = STACK_RESERVE + limit, size = machine_size + limit;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, STACK_GUARD, PROT_NONE) != 0)
        fail_at(where, "cannot map a thread's stack: %m; try a lower --stack-limit");
    struct launch *launch = (struct launch *)(memory + machine_size);
    *launch = (struct launch){.object = object, .memory = memory, .size = size};
    launch->task = (struct task){
        .vm = vm,
        .stack_size = vm->options->stack_limit,
        .frames_top = (char *)(launch + 1),
        .frames_end = memory + size,
    };

    pthread_attr_t attributes;
    pthread_t id;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory, machine_size);
    vm->thread_count++;
    errno = pthread_create(&id, &attributes, run_thread, launch);
    if (errno)
        fail_at(where, "cannot start a thread: %m");
    pthread_attr_destroy(&attributes);
}

void run_threads(struct vm *vm)
{
    sem_init(&vm->finished, false, 0);
    start_thread(vm, (rw_handle){0}, vm->program->main->where);
    while (sem_wait(&vm->finished) != 0)
        continue;
    reap(vm->last_ended);
    sem_destroy(&vm->finished);
}

rw_word native_start_thread(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    (void)b;
    rw_handle object;
    require(rw_handle_create_tracked(task->vm->runtime, RW_HANDLE_STRONG, a, &object, &task->error),
            &task->error);
    start_thread(task->vm, object, at->where);
    return a;
}

rw_word native_join_thread(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    if (!a)
        fail_null(task, at, a, b);
    await(task, &task->vm->thread_ended, a, has_ended);
    return 0;
}
