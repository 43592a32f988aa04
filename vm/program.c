#include "vm/program.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *const tier_names[] = {"interp", "baseline", "opt", "mixed"};

static void describe_instruction(const void *context, uint32_t position, rw_instruction *described)
{
    const struct function *function = context;
    const struct instruction *at = &function->code[position];
    for (uint32_t i = 0; i < at->operand_count; i++) {
        if (reads_late(at))
            rw_instruction_use(described, at->operands[i]);
        else
            rw_instruction_consume(described, at->operands[i]);
    }
    /* An exception or the debugger may have to release them. */
    for (const struct held_lock *lock = at->in.lock; lock; lock = lock->outer)
        rw_instruction_use(described, lock->slot);
    if (at->in.handler && (is_call(at) || at->op == OP_NATIVE || at->op == OP_THROW))
        rw_instruction_handler(described, at->in.handler->target);
    if (at->result != NO_SLOT)
        rw_instruction_define(described, at->result, at->storage);
    if (has_target(at))
        rw_instruction_successor(described, at->target);
    if (at->op != OP_JUMP && at->op != OP_LOOP && at->op != OP_RETURN && at->op != OP_THROW)
        rw_instruction_successor(described, position + 1);
}

void compute_liveness(struct function *function)
{
    rw_bytecode bytecode = {
        .name = function->name,
        .length = function->length,
        .slot_count = function->slot_count,
        .argument_count = function->stack_check.signature.count,
        .arguments = function->stack_check.signature.types,
        .describe = describe_instruction,
        .context = function,
        .tracks_all_slots = true,
    };
    rw_error error;
    if (rw_liveness_compute(NULL, &bytecode, &function->liveness, &error) != RW_OK)
        fail_at(function->where, "%s", error.message);
}

bool is_reachable(const struct function *function, const struct instruction *at)
{
    rw_live_slots live;
    return rw_liveness_at(function->liveness, (uint32_t)(at - function->code), &live);
}

void program_free(struct program *program)
{
    for (uint32_t i = 0; i < program->function_count; i++)
        rw_liveness_destroy(program->functions[i]->liveness);
    pool_free(&program->pool);
}

bool is_subtype(const struct type *type, const struct type *of)
{
    while (type && type != of)
        type = type->parent;
    return type != NULL;
}

void fail_at(struct position where, const char *format, ...)
{
    /* Never unlocked: other threads get no further than their next output. */
    flockfile(stdout);
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s:%u:%u: error: ", where.file, where.line, where.column);
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    exit(EXIT_FAILURE);
}
