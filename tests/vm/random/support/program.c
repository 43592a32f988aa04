/* This file generates a program's types, globals and library, and has what the generator's other
 * parts share. */
#include "tests/vm/random/support/generator.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_BUDGET = 105, USUAL_STATEMENTS = 32, BIG_ODDS = 50, BIG_FACTOR = 8 };

const char *const type_names[TYPE_COUNT] = {
    "int",   "float",    "bool", "any", "string", "Job", "[int]", "[float]",
    "[any]", "[string]", "[R0]", "R0",  "R1",     "R2",  "R3",
};

/* Each may use only those after it. */
static const char *const library[] = {
    "fn job(log: Log, task: fiber): Job { return new Job(task, log, false); }\n",
    "fn advance_into(job: Job, into: [any]) { into[0] = advance(job); }\n",
    "fn advance(job: Job): any {\n"
    "    if job.task == null || job.is_running { return null; }\n"
    "    if job.log.has_ended { return job.log.sum; }\n"
    "    job.is_running = true;\n"
    "    var given = resume(job.task);\n"
    "    job.is_running = false;\n"
    "    job.log.sum = job.log.sum + 1;\n"
    "    return given;\n"
    "}\n",
    "fn progress(job: Job): int { if job.log == null { return 0; } return job.log.sum; }\n",
    "fn whole(x: float): int {\n"
    "    if x >= -9223372036854775808.0 && x < 9223372036854775808.0 { return x as int; }\n"
    "    if x != x { return 1; }\n"
    "    return 2;\n"
    "}\n",
    "fn bit(b: bool): int { if b { return 1; } return 0; }\n",
    "fn concatenate(a: string, b: string): string {\n"
    "    if len(a) + len(b) > 60 { return b; }\n"
    "    return a + b;\n"
    "}\n",
    "fn digest(x: any): int {\n"
    "    if x is int { return x as int; }\n"
    "    if x is R0 { return (x as R0).m0; }\n"
    "    if x is string { return len(x as string); }\n"
    "    if x is float { if x as float < 1.0 { return 3; } }\n"
    "    return 4;\n"
    "}\n",
    "fn relock(log: Log) { lock log { log.sum = log.sum + 1; } }\n",
};

/* SplitMix64. */
uint32_t draw(uint64_t *state, uint32_t bound)
{
    uint64_t word = *state += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return (uint32_t)((word ^ word >> 31) % bound);
}

uint32_t below(const struct body *body, uint32_t bound)
{
    return draw(&body->program->random, bound);
}

bool one_in(const struct body *body, uint32_t odds)
{
    return below(body, odds) == 0;
}

enum type random_type(struct program *program)
{
    static const enum type common[] = {INT, INT, FLOAT, ANY, ANY, STRING, R0, R0};
    uint32_t choice = draw(&program->random, TYPE_COUNT + COUNT(common));
    return choice < TYPE_COUNT ? (enum type)choice : common[choice - TYPE_COUNT];
}

bool is_array(enum type type)
{
    return type >= INTS && type <= RECORDS;
}

enum type element_of(enum type array)
{
    static const enum type elements[] = {INT, FLOAT, ANY, STRING, R0};
    return elements[array - INTS];
}

bool is_subtype(const struct program *program, enum type type, enum type ancestor)
{
    while (type > R0 && type < TYPE_COUNT && type != ancestor)
        type = program->records[type - R0].parent;
    return type == ancestor;
}

void open_text(struct text *text)
{
    text->out = open_memstream(&text->bytes, &text->size);
    if (!text->out)
        err(EXIT_FAILURE, "cannot hold a program's text");
}

void move_text(struct text *text, FILE *out)
{
    if (fclose(text->out) != 0 || fputs(text->bytes, out) < 0)
        err(EXIT_FAILURE, "cannot write a program's text");
    free(text->bytes);
}

bool may(const struct body *body, int cost, unsigned effects)
{
    return !(effects & ~body->allowed) &&
           (!cost || body->spent + cost * body->laps <= body->budget);
}

void charge(struct body *body, int cost, unsigned effects)
{
    body->spent += cost * body->laps;
    body->effects |= effects;
}

bool take(struct body *body, int cost, unsigned effects)
{
    if (!may(body, cost, effects))
        return false;
    charge(body, cost, effects);
    return true;
}

static void begin_record(struct program *program, enum type type)
{
    struct record *record = &program->records[type - R0];
    if (type != R0) {
        enum type parent = (enum type)(R0 + draw(&program->random, type - R0));
        *record = program->records[parent - R0];
        record->parent = parent;
    }
    open_text(&record->members);
    FILE *out = record->members.out;
    if (type == R0)
        (void)fputs("record R0 {\n", out);
    else
        (void)fprintf(out, "record %s: %s {\n", type_names[type], type_names[record->parent]);
    for (uint32_t left = (type == R0 ? 2 : 0) + draw(&program->random, 4); left; left--) {
        enum type field = record->field_count ? random_type(program) : INT;
        (void)fprintf(out, "    m%u: %s;\n", record->field_count, type_names[field]);
        record->fields[record->field_count++] = field;
    }
}

/* Leaves out a function that nothing calls, since every run would have to compile it. */
static void put_if_called(struct text *text, const char *function)
{
    const char *name = function + strlen("fn ");
    if (fflush(text->out) == 0 && memmem(text->bytes, text->size, name, strcspn(name, "(") + 1))
        (void)fputs(function, text->out);
}

/* Each type has a global, and the means to get a value that is not null from a place or an `any`.
 */
static void put_library(struct text *text)
{
    (void)fputs(LIBRARY_HEADING "record Log { sum: int; has_ended: bool; }\n"
                                "record Job { task: fiber; log: Log; is_running: bool; }\n",
                text->out);
    for (uint32_t i = 0; i < COUNT(library); i++)
        put_if_called(text, library[i]);
    for (enum type type = INT; type < TYPE_COUNT; type++) {
        const char *name = type_names[type];
        char function[128];
        (void)fprintf(text->out, "var g%u: %s;\n", type, name);
        (void)snprintf(function, sizeof function,
                       "fn or%u(x: %s, y: %s): %s { if x == null { return y; } return x; }\n", type,
                       name, name, name);
        put_if_called(text, function);
        (void)snprintf(function, sizeof function,
                       "fn as%u(x: any, y: %s): %s { if x is %s { return x as %s; } return y; }\n",
                       type, name, name, name, name);
        put_if_called(text, function);
    }
}

void generate_program(FILE *out, uint64_t seed)
{
    struct text text;
    open_text(&text);
    struct program program = {.random = seed, .out = text.out, .statements_left = USUAL_STATEMENTS};
    (void)fprintf(out, "# Random program %" PRIu64 ".\n", seed);
    int budget = USUAL_BUDGET;
    if (draw(&program.random, BIG_ODDS) == 0) {
        budget *= BIG_FACTOR;
        program.statements_left *= 3;
    }
    for (enum type type = R0; type < TYPE_COUNT; type++)
        begin_record(&program, type);
    put_main(&program, budget);
    for (enum type type = R0; type < TYPE_COUNT; type++) {
        move_text(&program.records[type - R0].members, text.out);
        (void)fputs("}\n", text.out);
    }
    put_library(&text);
    move_text(&text, out);
}
