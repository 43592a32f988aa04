/* The debugger's dialogue, which it holds with the world stopped. It sees every tier through the
 * cursor, and so cannot tell them apart. */
#include "vm/natives.h"
#include "vm/output.h"
#include "vm/vm.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 4 };

static bool next_function(rw_cursor *cursor)
{
    while (rw_cursor_next(cursor, NULL))
        if (cursor->frame.kind == RW_FRAME_COMPILED || cursor->frame.kind == RW_FRAME_INTERPRETER)
            return true;
    return false;
}

static bool find_frame(const struct task *task, rw_word number, rw_cursor *cursor)
{
    rw_cursor_start(cursor, task->stack);
    while (next_function(cursor))
        if (number-- == 0)
            return true;
    return false;
}

static void print_place(const struct task *task, const rw_frame *frame)
{
    printf("%s, line %u\n", frame->name, instruction_of(task->vm, frame)->where.line);
}

/* This function and the next say why, if they fail. */
static bool parse_value(const char *text, enum type_kind kind, rw_word *value)
{
    char *end = NULL;
    errno = 0;
    if (kind == TYPE_INT)
        *value = (rw_word)strtoll(text, &end, 10);
    else if (kind == TYPE_FLOAT)
        *value = from_float(strtod(text, &end));
    else
        *value = kind == TYPE_BOOL && strcmp(text, "true") == 0;
    if (end ? (!errno || kind == TYPE_FLOAT) && !*end
            : *value || strcmp(text, kind == TYPE_BOOL ? "false" : "null") == 0)
        return true;
    static const char *const wanted[] = {
        [TYPE_INT] = "an int", [TYPE_FLOAT] = "a float", [TYPE_BOOL] = "true or false"};
    printf("expected %s, found '%s'\n", kind <= TYPE_BOOL ? wanted[kind] : "null", text);
    return false;
}

struct local {
    rw_cursor cursor;
    const struct variable *variable;
    rw_frame_value value;
};

static bool find_local(struct task *task, const char *name, const char *frame, struct local *local)
{
    rw_word number = 0;
    if (frame && !parse_value(frame, TYPE_INT, &number))
        return false;
    if (!find_frame(task, number, &local->cursor)) {
        printf("there is no frame %" PRId64 "\n", (int64_t)number);
        return false;
    }
    const struct variable *variable = instruction_of(task->vm, &local->cursor.frame)->in.variable;
    while (variable && strcmp(variable->name, name) != 0)
        variable = variable->older;
    if (!variable) {
        printf("%s has no variable '%s' here\n", local->cursor.frame.name, name);
        return false;
    }
    local->variable = variable;
    require(rw_frame_read_local(&local->cursor, variable->slot, &local->value, &task->error),
            &task->error);
    if (local->value.is_dead)
        printf("%s is dead\n", name);
    return !local->value.is_dead;
}

/* Each command returns whether the program goes on. */

/* A record is shown by its declared type, since `opt` may not have made it yet. */
static bool print(struct task *task, char *const *words)
{
    struct local local;
    if (!find_local(task, words[0], words[1], &local))
        return false;
    const struct type *type = local.variable->type;
    printf("%s = ", words[0]);
    if (type->kind == TYPE_RECORD && (local.value.bits || local.value.is_removed))
        printf("%s", type->name);
    else
        native_print(task, &(struct instruction){.type = type}, local.value.bits, 0);
    putchar('\n');
    return false;
}

static bool set(struct task *task, char *const *words)
{
    struct local local;
    rw_word value = 0;
    if (find_local(task, words[0], words[2], &local) &&
        parse_value(words[1], local.variable->type->kind, &value))
        require(rw_frame_write_local(&local.cursor, local.variable->slot, value, &task->error),
                &task->error);
    return false;
}

static bool backtrace(struct task *task, char *const *words)
{
    (void)words;
    rw_cursor cursor;
    rw_cursor_start(&cursor, task->stack);
    for (size_t number = 0; next_function(&cursor); number++) {
        printf("#%zu ", number);
        print_place(task, &cursor.frame);
    }
    return false;
}

static bool has_statement(const struct program *program, rw_word line)
{
    for (uint32_t i = 0; i < program->function_count; i++) {
        const struct function *function = program->functions[i];
        for (const struct instruction *at = function->code; at < function->code + function->length;
             at++)
            if (at->op == OP_STATEMENT && at->where.line == line)
                return true;
    }
    return false;
}

static bool add_breakpoint(struct task *task, char *const *words)
{
    struct debugger *debugger = &task->vm->debugger;
    rw_word line = 0;
    if (!parse_value(words[0], TYPE_INT, &line))
        return false;
    if (!has_statement(task->vm->program, line)) {
        printf("no statement begins on line %s\n", words[0]);
        return false;
    }
    debugger->lines = pool_grow(&task->vm->program->pool, debugger->lines, debugger->line_count,
                                sizeof *debugger->lines);
    debugger->lines[debugger->line_count++] = (uint32_t)line;
    return false;
}

static bool step(struct task *task, char *const *words)
{
    (void)words;
    task->vm->debugger.is_stepping = true;
    return true;
}

static bool go_on(struct task *task, char *const *words)
{
    (void)task, (void)words;
    return true;
}

static bool pop(struct task *task, char *const *words)
{
    rw_cursor cursor;
    find_frame(task, 0, &cursor);
    const rw_frame *frame = &cursor.frame;
    const struct function *function = frame->kind == RW_FRAME_COMPILED
                                          ? task->vm->program->functions[frame->method]
                                          : ((const struct frame *)frame->host_frame)->function;
    if (words[0] && function->result->kind == TYPE_VOID) {
        printf("%s has no result\n", function->name);
        return false;
    }
    task->carried = 0;
    if (words[0] && !parse_value(words[0], function->result->kind, &task->carried))
        return false;
    task->unwinding = POPPING;
    return step(task, words);
}

static bool detach(struct task *task, char *const *words)
{
    (void)words;
    if (switch_debugger(task->vm, false, &task->error) != RW_OK) {
        printf("cannot detach: %s\n", task->error.message);
        return false;
    }
    task->vm->debugger.line_count = 0;
    return true;
}

static const struct command {
    const char *name, *usage;
    uint32_t least, most; /* words after the name */
    bool (*run)(struct task *task, char *const *words);
} commands[] = {
    {"break", " LINE", 1, 1, add_breakpoint},
    {"step", "", 0, 0, step},
    {"continue", "", 0, 0, go_on},
    {"backtrace", "", 0, 0, backtrace},
    {"print", " NAME [FRAME]", 1, 2, print},
    {"set", " NAME VALUE [FRAME]", 2, 3, set},
    {"pop", " [VALUE]", 0, 1, pop},
    {"detach", "", 0, 0, detach},
};

static bool obey(struct task *task, char *line)
{
    char *words[MAX_WORDS + 1] = {0};
    uint32_t count = 0;
    for (char *word; count <= MAX_WORDS && (word = strsep(&line, " \t\r\n"));)
        if (*word)
            words[count++] = pool_escape(&task->vm->program->pool, word);
    if (count-- == 0)
        return false;
    const struct command *end = commands + sizeof commands / sizeof *commands;
    for (const struct command *command = commands; command < end; command++) {
        if (strcmp(words[0], command->name) != 0)
            continue;
        if (count >= command->least && count <= command->most)
            return command->run(task, words + 1);
        printf("usage: %s%s\n", command->name, command->usage);
        return false;
    }
    printf("there is no command '%s'; there are:", words[0]);
    for (const struct command *command = commands; command < end; command++)
        printf(" %s", command->name);
    putchar('\n');
    return false;
}

static void converse(struct task *task)
{
    struct debugger *debugger = &task->vm->debugger;
    debugger->is_stepping = false;
    rw_cursor cursor;
    find_frame(task, 0, &cursor);
    printf("stopped in ");
    print_place(task, &cursor.frame);
    char *line = NULL;
    size_t size = 0;
    do {
        flush_output();
        debugger->has_no_input = getline(&line, &size, stdin) < 0;
    } while (!debugger->has_no_input && !obey(task, line));
    free(line);
    if (debugger->has_no_input)
        detach(task, NULL);
}

static bool should_stop(const struct debugger *debugger, const struct instruction *at)
{
    bool stops = at->op != OP_STATEMENT || debugger->is_stepping;
    for (uint32_t i = 0; i < debugger->line_count; i++)
        stops |= debugger->lines[i] == at->where.line;
    return stops && !debugger->has_no_input;
}

rw_word native_trap(struct task *task, const struct instruction *at, rw_word a, rw_word b)
{
    (void)a, (void)b;
    struct vm *vm = task->vm;
    if (!should_stop(&vm->debugger, at))
        return 0;
    require(rw_world_stop(vm->runtime, RW_NO_TIMEOUT, &task->error), &task->error);
    /* Another thread may have had its turn first. */
    if (should_stop(&vm->debugger, at)) {
        if (vm->debugger.is_attached || switch_debugger(vm, true, &task->error) == RW_OK)
            converse(task);
        else
            printf("cannot attach: %s\n", task->error.message);
    }
    rw_world_resume(vm->runtime);
    unwind_compiled(task);
    return 0;
}
