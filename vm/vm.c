/* Sets up the runtime, the heap and a thread; runs the program; takes them down again. */
#include "vm/vm.h"
#include "vm/draw.h"
#include "vm/natives.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <rootwalk/jemalloc.h>
#include <sys/mman.h>

enum {
    FIRST_STACK_SIZE = 16 << 10,
    /* Beyond the limit that prologues check: for the collector, the JIT and the C library. */
    STACK_RESERVE = 4 << 20,
    STACK_GUARD = 64 << 10,
};

void require(rw_status status, const rw_error *error)
{
    if (status != RW_OK)
        errx(EXIT_FAILURE, "%s", error->message);
}

void safepoint(struct thread *thread)
{
    require(rw_heap_safepoint(thread->vm->heap, &thread->error), &thread->error);
}

static void poll_stack(rw_stack *stack, rw_exit_record *record)
{
    (void)record;
    safepoint(stack->context);
}

static void define_class(const struct vm *vm, struct type *type)
{
    rw_type *fields = pool_allocate(&vm->program->pool, type->field_count, sizeof *fields);
    for (uint32_t i = 0; i < type->field_count; i++)
        fields[i] = type->fields[i]->storage;
    rw_layout layout = {.field_count = type->field_count, .fields = fields};
    if (type->kind == TYPE_ARRAY)
        layout =
            (rw_layout){.element_size = sizeof(rw_word), .element_type = type->element->storage};
    else if (type->kind == TYPE_STRING)
        layout = (rw_layout){.element_size = 1, .element_type = RW_INT};
    else if (!is_root(type->storage))
        layout = (rw_layout){.field_count = 1, .fields = &type->storage};
    rw_error error;
    require(rw_heap_define(vm->heap, &layout, &type->class, &error), &error);
}

static void define_global(struct thread *thread, struct global *global)
{
    if (is_root(global->storage))
        require(rw_globals_add(thread->vm->runtime, &global->value, 1, global->storage, NULL,
                               &thread->error),
                &thread->error);
    if (global->text) {
        size_t length = strlen(global->text);
        const struct type *string = thread->vm->program->types[TYPE_STRING];
        rw_word *object = allocate(thread, string, length, global->where);
        global->value = (rw_word)memcpy(object, global->text, length);
    }
}

static void *run_main(void *context)
{
    struct thread *thread = context;
    const struct program *program = thread->vm->program;
    thread->stack_start = (uintptr_t)__builtin_frame_address(0);
    thread->stack_limit = thread->stack_start - FIRST_STACK_SIZE;
    for (uint32_t i = 0; i < program->global_count; i++)
        define_global(thread, program->globals[i]);
    const void *code = choose_code(thread->vm, program->main);
    if (code) {
        rw_enter(thread->stack, code, NULL, NULL);
    } else {
        interpreter_arguments(thread, program->main);
        interpret(thread, program->main);
    }
    return NULL;
}

/* One mapping holds a guard, the machine stack and the interpreter's stack, in that order. */
static void run_on_own_stack(struct thread *thread)
{
    size_t limit = (thread->vm->options->stack_limit + STACK_GUARD - 1) / STACK_GUARD * STACK_GUARD;
    size_t machine_size = STACK_RESERVE + limit, size = machine_size + limit;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, STACK_GUARD, PROT_NONE) != 0)
        err(EXIT_FAILURE, "cannot map the stack; try a lower --stack-limit");
    thread->frames_top = memory + machine_size;
    thread->frames_end = memory + size;

    pthread_attr_t attributes;
    pthread_t id;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory, machine_size);
    errno = pthread_create(&id, &attributes, run_main, thread);
    if (errno)
        err(EXIT_FAILURE, "cannot start a thread");
    pthread_join(id, NULL);
    pthread_attr_destroy(&attributes);
    munmap(memory, size);
}

static void print_statistics(const rw_heap *heap)
{
    rw_heap_stats stats = rw_heap_statistics(heap);
    const struct {
        const char *key;
        uint64_t value;
    } lines[] = {
        {"collections", stats.minor_collections + stats.full_collections},
        {"collections_minor", stats.minor_collections},
        {"collections_full", stats.full_collections},
        {"objects_moved", stats.objects_moved},
        {"frames_interp", stats.scan.frames_interp},
        {"frames_compiled", stats.scan.frames_compiled},
        {"frames_resolve", stats.scan.frames_resolve},
        {"frames_transition", stats.scan.frames_transition},
        {"roots_slot", stats.scan.roots_slot},
        {"roots_register", stats.scan.roots_register},
        {"roots_derived", stats.scan.roots_derived},
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        (void)fprintf(stderr, "%s=%" PRIu64 "\n", lines[i].key, lines[i].value);
}

void run_program(struct program *program, const struct options *options)
{
    struct vm vm = {.options = options, .program = program};
    struct thread thread = {.vm = &vm, .poll_requested = options->stress != RW_STRESS_OFF};
    struct drawing drawing = {.thread = &thread};
    rw_error *error = &thread.error;
    rw_allocator allocator;
    require(rw_jemalloc_create(&allocator, error), error);
    rw_runtime_options runtime_options = {
        .allocator = &allocator,
        .format = {.tag_mask = SMALL_INTEGER_TAG, .address_mask = UINT64_MAX},
    };
    require(rw_runtime_create(&runtime_options, &vm.runtime, error), error);
    rw_heap_options heap_options = {
        .limit = options->heap_limit,
        .stress = options->stress,
        .seed = options->seed,
        .observe = draw_collection,
        .context = &drawing,
    };
    require(rw_heap_create(vm.runtime, &heap_options, &vm.heap, error), error);
    require(rw_mutator_create(vm.heap, &thread.mutator, error), error);
    require(rw_stack_create(vm.runtime, &thread.stack, error), error);
    thread.stack->context = &thread;
    thread.stack->poll = poll_stack;
    for (uint32_t i = 0; i < program->type_count; i++)
        define_class(&vm, program->types[i]);
    prepare_functions(&vm);

    run_on_own_stack(&thread);

    if (fflush(stdout) != 0 || ferror(stdout))
        errx(EXIT_FAILURE, "cannot write the output");
    if (options->stats)
        print_statistics(vm.heap);
    if (drawing.collections < options->draw_at)
        errx(EXIT_FAILURE, "nothing to draw: there were only %" PRIu64 " collections",
             drawing.collections);
    rw_heap_destroy(vm.heap);
    rw_runtime_destroy(vm.runtime);
    rw_jemalloc_destroy(&allocator);
    for (const struct body *body = vm.bodies; body; body = body->older)
        munmap(body->start, body->size);
}
