/* This file generates statements. Each kind returns false, having written nothing, if it does not
 * fit the place. */
#include "tests/vm/random/support/generator.h"

#include <assert.h>

enum {
    MAX_INDENT = 4,
    MAX_LENGTH = 4,       /* of an array that is not large */
    SPARE_VARIABLES = 32, /* more than one statement declares */
};

uint32_t declare(struct body *body, enum type type, enum use use)
{
    assert(body->variable_count < MAX_VARIABLES);
    body->variables[body->variable_count++] = (struct variable){body->names_used, type, use};
    return body->names_used++;
}

/* Most variables are read here, so they live across whatever came after them. */
void close_scope(struct body *body, uint32_t first_variable)
{
    uint32_t count = 0;
    for (uint32_t i = first_variable; i < body->variable_count; i++) {
        if (one_in(body, body->is_small ? 2 : 5))
            continue;
        if (count++ == 0) {
            indent(body);
            put(body, "log.sum = log.sum * 31");
        }
        put(body, count % 2 ? " + " : " ^ ");
        put_digest(body, &body->variables[i]);
    }
    if (count)
        put(body, ";\n");
    body->variable_count = first_variable;
}

/* What follows the opening brace, which may have declared variables from `first_variable` on. */
void finish_block(struct body *body, uint32_t first_variable)
{
    body->indent++;
    put_statements(body, 1 + below(body, 3));
    close_scope(body, first_variable);
    body->indent--;
    line(body, "}");
}

static void put_value(struct body *body, enum type type)
{
    put(body, " = ");
    put_expression(body, type);
    put(body, ";\n");
}

static bool put_declaration(struct body *body)
{
    enum type type = random_type(body->program);
    uint32_t number = body->names_used;
    indent(body);
    put(body, "var v%u: %s", number, type_names[type]);
    put_value(body, type);
    declare(body, type, FREE);
    if (is_array(type) && !body->is_small) {
        indent(body);
        put(body, "v%u[len(v%u) - 1]", number, number);
        put_value(body, element_of(type));
    }
    return true;
}

/* More live values than any processor has registers to keep across a call. */
static bool put_pressure(struct body *body)
{
    uint32_t depth_left = body->depth_left;
    body->depth_left = 0;
    for (uint32_t left = 8 + below(body, 12); left; left--)
        put_declaration(body);
    body->program->statements_left -= 4;
    body->depth_left = depth_left;
    return true;
}

static bool put_frame_record(struct body *body)
{
    if (!may(body, 1, 0))
        return false;
    enum type type = (enum type)(R0 + below(body, TYPE_COUNT - R0));
    indent(body);
    put(body, "var v%u = ", body->names_used);
    put_new(body, type);
    put(body, ";\n");
    declare(body, type, FIELDS_ONLY);
    return true;
}

static bool put_assignment(struct body *body)
{
    if (!body->variable_count)
        return false;
    const struct variable *variable = &body->variables[below(body, body->variable_count)];
    if (variable->use != FREE)
        return false;
    indent(body);
    put(body, "v%u", variable->number);
    put_value(body, variable->type);
    return true;
}

static bool put_store(struct body *body)
{
    struct place place;
    if (!pick_place(body, VOID, &place))
        return false;
    indent(body);
    put_place(body, &place);
    if (place.type >= JOB && may(body, 1, 0) && one_in(body, 2)) {
        put(body, " = ");
        put_new(body, place.type);
        put(body, ";\n");
    } else {
        put_value(body, place.type);
    }
    return true;
}

static bool put_print(struct body *body)
{
    static const char *const texts[] = {"$i, \" \", $f", "$s, \" \", $b", "$a", "log.sum"};
    if (!take(body, 0, SHARES))
        return false;
    line(body, "print(%s);", texts[below(body, COUNT(texts))]);
    return true;
}

/* So that a small heap fills without stress. */
static bool put_garbage(struct body *body)
{
    if (!take(body, 1, 0))
        return false;
    line(body, "log.sum = log.sum + len(new [int](%u));", 2000 + below(body, 2000));
    return true;
}

static bool put_call_of(struct body *body, const struct function *function)
{
    if (!function)
        return false;
    indent(body);
    if (function->result != VOID)
        put(body, "var v%u = ", body->names_used);
    put_call(body, function, "log");
    put(body, ";\n");
    if (function->result != VOID)
        declare(body, function->result, FREE);
    return true;
}

static bool put_any_call(struct body *body)
{
    return put_call_of(body, pick_function(body, VOID));
}

static bool put_recursion(struct body *body)
{
    return put_call_of(body, make_recursion(body));
}

static bool put_redefinition(struct body *body)
{
    const struct program *program = body->program;
    uint32_t chosen = 0, seen = 0;
    for (uint32_t i = 0; i < program->function_count; i++)
        if (program->functions[i].kind == REDEFINABLE && one_in(body, ++seen))
            chosen = i;
    if (!seen || !take(body, 3, SHARES))
        return false;
    line(body, "redefine(f%u, f%u%s);", chosen, chosen, one_in(body, 3) ? "" : "_other");
    return true;
}

static bool put_jump(struct body *body)
{
    if (body->in_loop)
        line(body, "if log.sum %% 3 == 1 { %s; }", one_in(body, 2) ? "break" : "continue");
    return body->in_loop;
}

static bool put_throw(struct body *body)
{
    if (!take(body, 1, THROWS))
        return false;
    bool locks = one_in(body, 3);
    body->program->locks_log |= locks;
    line(body, locks ? "if log.sum & 1 == 1 { lock log { throw $a; } }"
                     : "if log.sum & 1 == 1 { throw $a; }");
    return true;
}

static bool put_return(struct body *body)
{
    if (!body->may_return)
        return false;
    indent(body);
    put(body, "if log.sum %% 3 == 1 { return ");
    if (body->result != VOID)
        put_expression(body, body->result);
    put(body, "; }\n");
    return true;
}

static bool put_yield(struct body *body)
{
    if (!take(body, 0, YIELDS))
        return false;
    line(body, "yield($a);");
    return true;
}

static bool put_pause(struct body *body)
{
    line(body, one_in(body, 2) ? "sleep(0.0);" : "breakpoint;");
    return true;
}

static bool put_if(struct body *body)
{
    line(body, "if $b {");
    int spent = body->spent;
    finish_block(body, body->variable_count);
    if (one_in(body, 2)) {
        int spent_if_true = body->spent;
        body->spent = spent;
        line(body, one_in(body, 3) ? "else if $b {" : "else {");
        finish_block(body, body->variable_count);
        body->spent = body->spent > spent_if_true ? body->spent : spent_if_true;
    }
    return true;
}

static void finish_loop(struct body *body, uint32_t first_variable, uint32_t laps)
{
    bool in_loop = body->in_loop;
    body->in_loop = true;
    body->laps *= (int)laps;
    charge(body, 1, 0);
    finish_block(body, first_variable);
    body->laps /= (int)laps;
    body->in_loop = in_loop;
}

static bool put_loop(struct body *body)
{
    uint32_t laps = 2 + below(body, one_in(body, 4) ? (uint32_t)body->budget / 6 + 1 : 4);
    if (!may(body, 2 * (int)laps, 0))
        return false;
    uint32_t first = body->variable_count, counter = declare(body, INT, READ_ONLY);
    if (one_in(body, 2)) {
        line(body, "for v%u in 0..%u {", counter, laps);
        finish_loop(body, first, laps);
        return true;
    }
    line(body, "var v%u = 0;", counter);
    if (one_in(body, 2))
        line(body, "while v%u < %u { v%u = v%u + 1;", counter, laps, counter, counter);
    else
        line(body, "while true { if v%u == %u { break; } v%u = v%u + 1;", counter, laps, counter,
             counter);
    finish_loop(body, first + 1, laps);
    return true;
}

/* Spends what is left on calls to the functions that there are, which makes them hot. */
void put_last_loop(struct body *body)
{
    int left = body->budget - body->spent, laps = 3 + (int)below(body, 8);
    if (left < 2 * laps)
        return;
    uint32_t first = body->variable_count;
    line(body, "for v%u in 0..%d {", declare(body, INT, READ_ONLY), laps);
    body->laps = laps;
    body->indent++;
    charge(body, 1, 0);
    for (int tries = 0; tries < 6; tries++)
        put_any_call(body);
    body->program->statements_left += 2;
    put_redefinition(body);
    body->indent--;
    finish_block(body, first);
    body->laps = 1;
}

static bool put_walk(struct body *body)
{
    if (!may(body, 2 * MAX_LENGTH, 0))
        return false;
    enum type array = (enum type)(INTS + below(body, RECORDS - INTS + 1));
    uint32_t counter = 0;
    if (body->program->has_large_array) {
        counter = declare(body, INT, READ_ONLY);
        line(body, "var v%u = 0;", counter);
    }
    indent(body);
    put(body, "for v%u in ", body->names_used);
    put_expression(body, array);
    put(body, " {");
    if (body->program->has_large_array)
        put(body, " if v%u == %u { break; } v%u = v%u + 1;", counter, MAX_LENGTH, counter, counter);
    uint32_t first = body->variable_count, element = declare(body, element_of(array), FREE);
    if (element_of(array) >= STRING)
        put(body, " if v%u == null { v%u = %s; }", element, element,
            array == STRINGS ? "\"none\"" : "new R1");
    put(body, "\n");
    finish_loop(body, first, MAX_LENGTH - 1);
    return true;
}

static bool put_lock(struct body *body)
{
    bool is_new = one_in(body, 3) && take(body, 1, 0);
    body->program->locks_log |= !is_new;
    line(body, is_new ? "lock new R1 {" : "lock log {");
    finish_block(body, body->variable_count);
    return true;
}

void put_catch(struct body *body)
{
    uint32_t first = body->variable_count;
    line(body, "catch v%u {", declare(body, ANY, FREE));
    finish_block(body, first);
}

static bool put_try(struct body *body)
{
    if (!take(body, 2, 0))
        return false;
    unsigned allowed = body->allowed, effects = body->effects;
    uint32_t first = body->variable_count;
    body->allowed |= THROWS;
    line(body, "try {");
    body->indent++;
    put_any_call(body);
    put_throw(body);
    body->indent--;
    finish_block(body, first);
    body->allowed = allowed;
    body->effects = (body->effects & ~(unsigned)THROWS) | (effects & THROWS);
    put_catch(body);
    return true;
}

static const struct kind {
    bool (*put)(struct body *body);
    uint32_t weight;
    bool is_long; /* so not for small functions or the innermost blocks */
} kinds[] = {
    {put_declaration, 14, false}, {put_frame_record, 5, false},
    {put_assignment, 6, false},   {put_store, 12, false},
    {put_print, 4, false},        {put_garbage, 3, false},
    {put_any_call, 18, false},    {put_redefinition, 6, false},
    {put_jump, 4, false},         {put_throw, 16, false},
    {put_return, 2, false},       {put_yield, 16, false},
    {put_pause, 1, false},        {put_pressure, 2, true},
    {put_recursion, 10, true},    {put_if, 5, true},
    {put_loop, 12, true},         {put_walk, 12, true},
    {put_lock, 3, true},          {put_try, 6, true},
    {put_sort, 3, true},          {put_fiber, 4, true},
    {put_threads, 2, true},
};

static const struct kind *pick_kind(const struct body *body)
{
    uint32_t total = 0;
    for (uint32_t i = 0; i < COUNT(kinds); i++)
        total += kinds[i].weight;
    const struct kind *kind = kinds;
    for (uint32_t left = below(body, total); left >= kind->weight; kind++)
        left -= kind->weight;
    return kind;
}

void put_statements(struct body *body, uint32_t most)
{
    bool allows_long = !body->is_small && body->indent < MAX_INDENT;
    for (; most && body->program->statements_left > 0 &&
           body->variable_count + SPARE_VARIABLES * (MAX_INDENT > body->indent ? 2U : 1U) <
               MAX_VARIABLES;
         most--) {
        body->program->statements_left--;
        const struct kind *kind;
        do
            kind = pick_kind(body);
        while ((kind->is_long && !allows_long) || !kind->put(body));
    }
}
