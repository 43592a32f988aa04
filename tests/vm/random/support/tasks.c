/* This file generates the statements that run code on another stack, or from native code. */
#include "tests/vm/random/support/generator.h"

/* A comparison that throws does so for the record's first field. Nothing then reads the array. */
bool put_sort(struct body *body)
{
    bool throws = one_in(body, 3);
    const struct function *comparison = make_comparison(body, throws);
    if (!comparison)
        return false;
    uint32_t name = body->names_used++;
    line(body, "var n%u = new [int](3); n%u[0] = $i; n%u[1] = $i; var r%u = $r;", name, name, name,
         name);
    if (throws)
        line(body, "try { if $b { n%u[2] = r%u.m0; }", name, name);
    line(body, "sort(n%u, f%u, r%u); log.sum = log.sum * 31 + n%u[0] - n%u[2];", name,
         number_of(body, comparison), name, name, name);
    if (throws) {
        line(body, "}");
        put_catch(body);
    }
    return true;
}

/* Returns the number in the name of its log. */
static uint32_t put_task_log(struct body *body, char name[static 16])
{
    uint32_t number = body->names_used++;
    (void)snprintf(name, 16, "log%u", number);
    line(body, "var %s = new Log(log.sum, false);", name);
    indent(body);
    return number;
}

bool put_fiber(struct body *body)
{
    const struct function *function = make_fiber(body);
    if (!function)
        return false;
    char log[16];
    put_task_log(body, log);
    put(body, "var v%u = job(%s, new fiber ", body->names_used, log);
    put_call(body, function, log);
    put(body, ");\n");
    uint32_t job = declare(body, JOB, FREE);
    for (uint32_t left = 1 + below(body, 3); left; left--) {
        charge(body, 1, 0);
        if (one_in(body, 5)) {
            uint32_t into = declare(body, ANYS, FREE);
            line(body, "var v%u = new [any](1); join(new thread advance_into(v%u, v%u));", into,
                 job, into);
        } else {
            line(body, "var v%u = advance(v%u);", declare(body, ANY, FREE), job);
        }
    }
    return true;
}

/* Threads that run beside this one add to one log, in any order. Nothing may skip their joins. */
bool put_threads(struct body *body)
{
    bool runs_beside = !one_in(body, 3);
    const struct function *function = make_thread(body, runs_beside);
    if (!function)
        return false;
    char log[16];
    uint32_t number = put_task_log(body, log), count = runs_beside ? 2 : 1;
    for (uint32_t i = 0; i < count; i++) {
        put(body, "var t%u_%u = new thread ", number, i);
        unsigned allowed = body->allowed;
        body->allowed &= ~(unsigned)(THROWS | YIELDS);
        put_call(body, function, log);
        body->allowed = allowed;
        put(body, ";\n");
        indent(body);
    }
    if (runs_beside) {
        struct body outer = *body;
        body->allowed &= ~(unsigned)(THROWS | YIELDS);
        body->in_loop = body->may_return = false;
        put(body, "if true {\n");
        finish_block(body, body->variable_count);
        body->allowed = outer.allowed;
        body->in_loop = outer.in_loop;
        body->may_return = outer.may_return;
        indent(body);
    }
    for (uint32_t i = 0; i < count; i++)
        put(body, "join(t%u_%u); ", number, i);
    put(body, "log.sum = log.sum * 31 + %s.sum;\n", log);
    return true;
}
