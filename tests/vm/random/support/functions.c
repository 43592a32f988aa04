/* This file generates functions, methods and tasks, and calls to them. Function N is named fN. */
#include "tests/vm/random/support/generator.h"

enum {
    EXPRESSION_DEPTH = 2,
    FIBER_DEPTH = 6,     /* of recursion. A deoptimised frame can take 4 KiB of a fiber's 128 */
    COMPARISONS = 3,     /* that sort three numbers */
    LARGE_LENGTH = 4100, /* words, which is above the collector's 32 KiB */
};

uint32_t number_of(const struct body *body, const struct function *function)
{
    return (uint32_t)(function - body->program->functions);
}

/* What one run of the present place can still spend. */
static int room(const struct body *body)
{
    return (body->budget - body->spent) / body->laps;
}

static struct function *add_function(struct body *caller, enum function_kind kind, enum type result,
                                     uint32_t parameter_count)
{
    struct program *program = caller->program;
    struct function *function = &program->functions[program->function_count++];
    *function = (struct function){kind, result, .parameter_count = parameter_count};
    function->log_position = below(caller, parameter_count + 1);
    /* Many of one kind, so that either kind of argument register runs out. */
    bool favours_floats = one_in(caller, 4);
    for (uint32_t i = 0; i < parameter_count; i++)
        function->parameters[i] =
            favours_floats && !one_in(caller, 3) ? FLOAT : random_type(program);
    return function;
}

static bool has_room(const struct body *caller, int least)
{
    const struct program *program = caller->program;
    return room(caller) >= least && program->function_count < MAX_FUNCTIONS &&
           program->statements_left > 0;
}

static uint32_t some_parameters(const struct body *caller)
{
    return one_in(caller, 6) ? 6 + below(caller, MAX_PARAMETERS - 5) : below(caller, 4);
}

static void open_body(struct body *body, struct program *program, unsigned allowed, int budget)
{
    *body = (struct body){.program = program, .result = VOID, .allowed = allowed, .budget = budget};
    body->laps = 1;
    body->indent = 1;
    body->depth_left = EXPRESSION_DEPTH;
    open_text(&body->text);
}

/* Only a function with no tier is inlined, and only one that is `@mixed` always rises. */
static void put_tier(struct body *body)
{
    static const char *const tiers[] = {"mixed", "mixed", "mixed", "interp", "baseline", "opt"};
    if (!body->is_small && one_in(body, 2))
        put(body, "@%s ", tiers[below(body, COUNT(tiers))]);
}

static void put_heading(struct body *body, const struct function *function, const char *suffix,
                        const char *log)
{
    put_tier(body);
    put(body, "fn f%u%s(%s", number_of(body, function), suffix,
        function->kind == RECURSIVE ? "depth: int, " : "");
    for (uint32_t i = 0; i <= function->parameter_count; i++) {
        put(body, i ? ", " : "");
        if (i == function->log_position) {
            put(body, "%s: Log", log);
        } else {
            enum type type = function->parameters[i - (i > function->log_position)];
            put(body, "v%u: %s", declare(body, type, FREE), type_names[type]);
        }
    }
    body->result = function->result;
    if (function->result == VOID)
        put(body, ") {\n");
    else
        put(body, "): %s {\n", type_names[function->result]);
}

static void put_arguments(struct body *body, const struct function *function, const char *log)
{
    uint32_t depth_left = body->depth_left;
    body->depth_left = depth_left && function->parameter_count < 4;
    for (uint32_t i = 0; i <= function->parameter_count; i++) {
        put(body, i ? ", " : "");
        if (i == function->log_position)
            put(body, "%s", log);
        else
            put_expression(body, function->parameters[i - (i > function->log_position)]);
    }
    put(body, ")");
    body->depth_left = depth_left;
}

void put_call(struct body *body, const struct function *function, const char *log)
{
    charge(body, function->cost, function->effects);
    if (function->kind == METHOD) {
        uint32_t depth_left = body->depth_left;
        body->depth_left = 0;
        put(body, "$r.");
        body->depth_left = depth_left;
    }
    put(body, "f%u(", number_of(body, function));
    if (function->kind == RECURSIVE)
        put(body, "%u, ", function->depth);
    put_arguments(body, function, log);
}

/* A function's cost and effects cover all its bodies. */
static void close_body(struct body *body, struct function *function, FILE *out)
{
    if (body->result != VOID) {
        indent(body);
        put(body, "var result: %s = ", type_names[body->result]);
        put_expression(body, body->result);
        put(body, ";\n");
    }
    close_scope(body, 0);
    if (body->result != VOID)
        line(body, "return result;");
    put(body, "}\n");
    move_text(&body->text, out);
    function->effects |= body->effects;
    if (function->cost <= body->spent)
        function->cost = body->spent + 1;
}

static void write_version(const struct body *caller, struct function *function, const char *suffix,
                          enum type receiver, int budget)
{
    struct program *program = caller->program;
    struct body body;
    open_body(&body, program, caller->allowed, budget);
    body.is_small = function->parameter_count < 4 && (budget < 4 || one_in(caller, 2));
    body.depth_left -= body.is_small;
    body.may_return = true;
    put_heading(&body, function, suffix, "log");
    if (receiver != VOID)
        line(&body, "var v%u = self;", declare(&body, receiver, FREE));
    put_statements(&body, body.is_small ? 1 : 2 + below(caller, 4));
    close_body(&body, function,
               receiver == VOID ? program->out : program->records[receiver - R0].members.out);
}

static const struct function *make_function(struct body *caller, enum type result)
{
    if (!has_room(caller, 2))
        return NULL;
    enum function_kind kind = one_in(caller, 4)                             ? METHOD
                              : one_in(caller, 4) && may(caller, 0, SHARES) ? REDEFINABLE
                                                                            : PLAIN;
    struct function *function = add_function(caller, kind, result, some_parameters(caller));
    int budget = room(caller) * (1 + (int)below(caller, 3)) / 4;
    write_version(caller, function, "", kind == METHOD ? R0 : VOID, budget);
    for (enum type type = R1; kind == METHOD && type < TYPE_COUNT; type++)
        if (one_in(caller, 3))
            write_version(caller, function, "", type, budget / 2);
    if (kind == REDEFINABLE) {
        write_version(caller, function, "_other", VOID, budget / 2);
        function->effects |= SHARES;
    }
    function->is_finished = true;
    return function;
}

/* With VOID, any result will do. */
const struct function *pick_function(struct body *caller, enum type result)
{
    struct program *program = caller->program;
    const struct function *chosen = NULL;
    uint32_t seen = 0;
    for (uint32_t i = 0; i < program->function_count; i++) {
        const struct function *function = &program->functions[i];
        if (function->is_finished && may(caller, function->cost, function->effects) &&
            (result == VOID || is_subtype(program, function->result, result)) &&
            one_in(caller, ++seen))
            chosen = function;
    }
    if (chosen && !one_in(caller, 3))
        return chosen;
    if (result == VOID)
        return make_function(caller, one_in(caller, 5) ? VOID : random_type(program));
    return one_in(caller, 2) ? make_function(caller, result) : NULL;
}

/* Does something at one level of a recursion alone, where it can afford more. */
static void put_at_level(struct body *body, uint32_t level, int *spent_once)
{
    int budget = body->budget, spent = body->spent;
    uint32_t first = body->variable_count;
    body->budget = spent + 8;
    line(body, "if depth == %u {", level);
    body->indent++;
    put_statements(body, 2);
    close_scope(body, first);
    body->indent--;
    line(body, "}");
    *spent_once += body->spent - spent;
    body->budget = budget;
    body->spent = spent;
}

static void put_descent(struct body *body, const struct function *function, const char *condition,
                        const char *depth)
{
    indent(body);
    put(body, "if %s { log.sum = f%u(%s, ", condition, number_of(body, function), depth);
    put_arguments(body, function, "log");
    put(body, " + log.sum; }\n");
}

/* It goes down, some of the way up, and down again, so that collections find old frames under new
 * ones at many depths. Where the way down allocates nothing, young references are in every frame.
 */
const struct function *make_recursion(struct body *caller)
{
    if (!has_room(caller, 24) || !may(caller, 0, RECURSES))
        return NULL;
    struct function *function =
        add_function(caller, RECURSIVE, INT, 1 + some_parameters(caller) / 2);
    int budget = room(caller) * 2 / 3, for_each = (int)below(caller, 4), spent_once = 0;
    uint32_t depth = 2 + below(caller, (uint32_t)(budget / (for_each + 2)));
    if (depth > FIBER_DEPTH && !may(caller, 0, RECURSES_DEEPLY))
        depth = FIBER_DEPTH;
    uint32_t turn = 2 + below(caller, depth - 1), again = below(caller, turn / 2);
    function->depth = depth;
    function->effects = depth > FIBER_DEPTH ? RECURSES | RECURSES_DEEPLY : RECURSES;

    struct body body;
    open_body(&body, caller->program, caller->allowed & ~(unsigned)RECURSES, for_each);
    put_heading(&body, function, "", "log");
    put_statements(&body, below(caller, 3));
    put_at_level(&body, one_in(caller, 2) ? 0 : below(caller, depth), &spent_once);
    put_descent(&body, function, "depth > 0", "depth - 1");
    put_statements(&body, below(caller, 2));
    char condition[32], second_depth[16];
    (void)snprintf(condition, sizeof condition, "depth == %u", turn);
    (void)snprintf(second_depth, sizeof second_depth, "%u", again);
    int spent = body.spent;
    put_descent(&body, function, condition, second_depth);
    body.spent = spent;
    close_body(&body, function, caller->program->out);
    function->cost = function->cost * (int)(depth + again + 2) + spent_once;
    function->is_finished = true;
    return function;
}

/* Its cost is charged when it is made, however much of it is run. */
const struct function *make_fiber(struct body *caller)
{
    if (!has_room(caller, 12))
        return NULL;
    struct function *function = add_function(caller, TASK, VOID, some_parameters(caller));
    struct body body;
    open_body(&body, caller->program, (caller->allowed & (SHARES | RECURSES)) | YIELDS,
              room(caller) / 2);
    put_heading(&body, function, "", "log");
    put_statements(&body, 1 + below(caller, 3));
    line(&body, "yield($a);");
    put_statements(&body, below(caller, 2));
    line(&body, "log.has_ended = true;");
    close_body(&body, function, caller->program->out);
    function->effects &= ~(unsigned)YIELDS;
    function->cost += 3;
    return function;
}

const struct function *make_thread(struct body *caller, bool runs_beside)
{
    static const enum type unchanging[] = {INT, FLOAT, STRING};
    if (!has_room(caller, 16))
        return NULL;
    struct function *function = add_function(caller, TASK, VOID, some_parameters(caller));
    for (uint32_t i = 0; runs_beside && i < function->parameter_count; i++)
        function->parameters[i] = unchanging[below(caller, COUNT(unchanging))];
    unsigned shares = runs_beside ? 0 : caller->allowed & SHARES;
    struct body body;
    open_body(&body, caller->program, shares | RECURSES | RECURSES_DEEPLY, room(caller) / 4);
    put_heading(&body, function, "", "total");
    line(&body, "var log = new Log;");
    put_statements(&body, 2 + below(caller, 3));
    close_scope(&body, 0);
    line(&body, "lock total { total.sum = total.sum + digest(log.sum); }");
    close_body(&body, function, caller->program->out);
    function->effects &= SHARES;
    function->cost += 3;
    return function;
}

/* The order is total and the keys have no effect, so it does not matter how the C library sorts. */
const struct function *make_comparison(struct body *caller, bool throws)
{
    if (!has_room(caller, 16))
        return NULL;
    struct function *function = add_function(caller, TASK, INT, 0);
    uint32_t number = number_of(caller, function);
    struct body body;
    open_body(&body, caller->program, 0, room(caller) / (6 * COMPARISONS));
    body.result = INT;
    put(&body, "fn f%u(r: R0, a: int, b: int): int {\n", number);
    if (throws)
        line(&body, "if a == r.m0 || b == r.m0 { throw r; }");
    line(&body, "var x = f%u_key(a); var y = f%u_key(b);", number, number);
    line(&body, "if x == y { x = a; y = b; }");
    line(&body, "return bit(x > y) - bit(x < y) + r.m0 * 0;");
    put(&body, "}\nfn f%u_key(v%u: int): int {\n", number, declare(&body, INT, FREE));
    line(&body, "var log = new Log(v0, false);");
    put_statements(&body, 1 + below(caller, 2));
    close_body(&body, function, caller->program->out);
    charge(caller, 2 + 2 * COMPARISONS * function->cost, 0);
    return function;
}

/* At the end another thread takes the log's lock, which it cannot if a way out has kept it. */
void put_main(struct program *program, int budget)
{
    struct body body;
    open_body(&body, program, SHARES | RECURSES | RECURSES_DEEPLY, budget);
    put_tier(&body);
    put(&body, "fn main() {\n");
    line(&body, "var log = new Log(%u, false);", below(&body, 1000));
    program->has_large_array = one_in(&body, 12);
    if (program->has_large_array) {
        enum type type = (enum type)(INTS + below(&body, RECORDS - INTS + 1));
        line(&body, "var v%u = new %s(%u);", declare(&body, type, FREE), type_names[type],
             LARGE_LENGTH);
    }
    for (int left = program->statements_left; left > 0 && body.spent < budget; left--)
        put_statements(&body, 1);
    put_last_loop(&body);
    close_scope(&body, 0);
    if (program->locks_log)
        line(&body, "join(new thread relock(log));");
    /* A short program's other objects may all be removed, and then stress would move nothing. */
    for (int i = 0; i < 2; i++)
        line(&body, "g%d = new %s(1);", INTS, type_names[INTS]);
    line(&body, "print(log.sum);");
    put(&body, "}\n");
    move_text(&body.text, program->out);
}
