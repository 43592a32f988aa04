/* Compiles a function, and installs its code and its map. */
#include "vm/jit/jit.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void translate_body(struct jit *jit)
{
    uint32_t *jumps = pool_allocate(&jit->pool, jit->length, sizeof *jumps);
    jit->starts = pool_allocate(&jit->pool, jit->length, sizeof *jit->starts);
    struct range *next_range = &jit->ranges[jit->function->stack_check.signature.count];
    for (uint32_t position = 0; position < jit->length; position++) {
        const struct instruction *at = jit->at = &jit->code[position];
        jit->starts[position] = jit->out.size;
        jit->result = starts_range(at) ? next_range++
                      : at->reassigns  ? jit->held[at->result]
                                       : NULL;
        struct origin origin = origin_of(jit);
        if (is_reachable(origin.level->function, origin.at)) {
            jumps[position] = translate(jit);
            if (at->op == OP_LOOP && !origin.level->caller)
                enter_at_loop(jit);
        }
        if (jit->result)
            jit->held[at->result] = jit->result;
    }
    for (uint32_t position = 0; position < jit->length; position++)
        if (jumps[position])
            asm_aim(&jit->out, jumps[position], jit->starts[jit->code[position].target]);
}

/* A body has its pages to itself, so they need never be writable again. */
static void install_code(const struct jit *jit)
{
    size_t size = jit->out.size;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED ||
        mprotect(memcpy(start, jit->out.bytes, size), size, code_protection()) != 0)
        err(EXIT_FAILURE, "cannot map the code of %s", jit->function->name);
    jit->body->start = start;
    jit->body->size = size;
    jit->body->frame_size = jit->step.frame_size;
}

static void register_code(const struct jit *jit)
{
    rw_runtime *runtime = jit->vm->runtime;
    rw_body body = {
        .name = jit->function->name,
        .size = jit->out.size,
        .step = jit->step,
        .argument_size = jit->argument_size,
        .method = jit->function->index,
        .signs_return_address = machine.signs_return_address,
    };
    const struct assembler *out = &jit->out;
    for (uint32_t i = 0; i < out->rule_count && out->rules[i].offset < out->size; i++)
        rw_builder_rule(jit->builder, out->rules[i].offset, &out->rules[i].step);
    rw_map *map = NULL;
    rw_code *code = NULL;
    rw_error error;
    require(rw_builder_finish(jit->builder, &body, &map, &error), &error);
    require(rw_code_register(runtime, jit->body->start, map, &code, &error), &error);
    rw_map_destroy(map);
    rw_code_set_context(code, jit->body);
    jit->body->code = code;
    if (jit->constant_count)
        require(rw_code_set_tracked_roots(runtime, code, jit->constants, jit->constant_count,
                                          RW_REF, NULL, &error),
                &error);
}

/* Returns NULL if a jump falls short. */
static struct body *compile(struct jit jit)
{
    struct function *function = jit.function;
    struct pool pool = {0};
    struct body *body = jit.body = pool_allocate(&pool, 1, sizeof *body);
    *body = (struct body){.pool = pool, .function = function, .tier = jit.tier};
    body->entries = pool_allocate(&body->pool, function->length, sizeof *body->entries);
    body->returns = pool_allocate(&body->pool, function->length, sizeof *body->returns);
    jit.out.pool = &jit.pool;
    jit.builder = rw_builder_create(rw_runtime_allocator(jit.vm->runtime));
    copy_code(&jit);
    size_t strings = 0;
    for (uint32_t i = 0; i < jit.length; i++)
        strings += jit.code[i].op == OP_STRING;
    jit.constants = pool_allocate(&body->pool, strings, sizeof *jit.constants);

    allocate_locations(&jit);
    enter_frame(&jit);
    translate_body(&jit);
    if (jit.out.fell_short) {
        pool = body->pool;
        pool_free(&pool);
        body = NULL;
    } else {
        install_code(&jit);
        register_code(&jit);
        publish_code(body->start, body->size);
    }
    rw_builder_destroy(jit.builder);
    pool_free(&jit.pool);
    return body;
}

/* It never collects, so its callers need not protect the arguments that they have in hand. */
struct body *jit_compile(struct vm *vm, struct function *function, enum tier tier, bool has_traps)
{
    if (++vm->compilations == vm->options->failing_compile)
        return NULL;
    struct jit jit = {.vm = vm, .function = function, .tier = tier, .has_traps = has_traps};
    struct body *body = compile(jit);
    jit.out.is_far = true;
    return body ? body : compile(jit);
}
