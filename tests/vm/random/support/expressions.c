/* This file generates expressions of a given type. */
#include "tests/vm/random/support/generator.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

static const struct form {
    enum type type;
    int cost;
    const char *text;
} forms[] = {
    {INT, 0, "($i + $i)"},
    {INT, 0, "($i - $i)"},
    {INT, 0, "($i * $i)"},
    {INT, 0, "($i / ($i | 1))"},
    {INT, 0, "($i % ($i | 1))"},
    {INT, 0, "($i & $i)"},
    {INT, 0, "($i | $i)"},
    {INT, 0, "($i ^ $i)"},
    {INT, 0, "($i << $i)"},
    {INT, 0, "($i >> $i)"},
    {INT, 0, "(-$i)"},
    {INT, 0, "len($s)"},
    {INT, 0, "$r.m0"},
    {INT, 0, "arg(0, $i)"},
    {INT, 0, "whole($f)"},
    {INT, 0, "bit($b)"},
    {INT, 0, "digest($a)"},
    {INT, 1, "($i as any as int)"},
    {FLOAT, 0, "($f + $f)"},
    {FLOAT, 0, "($f - $f)"},
    {FLOAT, 0, "($f * $f)"},
    {FLOAT, 0, "($f / $f)"},
    {FLOAT, 0, "(-$f)"},
    {FLOAT, 0, "($i as float)"},
    {BOOL, 0, "($i < $i)"},
    {BOOL, 0, "($i <= $i)"},
    {BOOL, 0, "($i > $i)"},
    {BOOL, 0, "($i >= $i)"},
    {BOOL, 0, "($i == $i)"},
    {BOOL, 0, "($i != $i)"},
    {BOOL, 0, "($f < $f)"},
    {BOOL, 0, "($f <= $f)"},
    {BOOL, 0, "($f > $f)"},
    {BOOL, 0, "($f >= $f)"},
    {BOOL, 0, "($f == $f)"},
    {BOOL, 0, "($f != $f)"},
    {BOOL, 0, "($b && $b)"},
    {BOOL, 0, "($b || $b)"},
    {BOOL, 0, "($b == $b)"},
    {BOOL, 0, "(!$b)"},
    {BOOL, 0, "($r as R0 == $r)"},
    {BOOL, 0, "($a == null)"},
    {BOOL, 0, "($a is R1)"},
    {BOOL, 0, "($r as R0 is R2)"},
    {BOOL, 0, "(clock() >= 0.0)"},
    {STRING, 1, "($s + \"+\")"},
    {STRING, 1, "concatenate($s, $s)"},
    {ANY, 1, "advance($j)"},
};

/* The edges of immediates, of an `any` that needs no box, and of conversions. */
static const char *const integers[] = {
    "0",
    "1",
    "(-1)",
    "63",
    "64",
    "4095",
    "4096",
    "65536",
    "2147483647",
    "2147483648",
    "4294967296",
    "(-2147483649)",
    "4611686018427387903",
    "4611686018427387904",
    "(-4611686018427387905)",
    "9223372036854775807",
    "(-9223372036854775807 - 1)",
};
static const char *const floats[] = {
    "0.0",
    "(-0.0)",
    "0.1",
    "1.5",
    "(-2.75)",
    "1000.25",
    "1e308",
    "5e-324",
    "(1.0 / 0.0)",
    "(0.0 / 0.0)",
    "9223372036854775808.0",
    "(-9223372036854775808.0)",
    "9007199254740993.0",
};
static const char *const strings[] = {"\"\"", "\"a\"", "\"8 bytes.\"", "\"\\t\\\"é\\\\\\n\""};

static void expand(struct body *body, const char *text)
{
    static const char letters[] = "ifbasjr";
    static const enum type types[] = {INT, FLOAT, BOOL, ANY, STRING, JOB, R0};
    for (; *text; text++) {
        if (*text == '$')
            put_expression(body, types[strchr(letters, *++text) - letters]);
        else
            (void)fputc(*text, body->text.out);
    }
}

void put(struct body *body, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    assert(length >= 0 && (size_t)length < sizeof text);
    expand(body, text);
}

void indent(struct body *body)
{
    put(body, "%*s", 4 * (int)body->indent, "");
}

static const struct record *record_of(const struct body *body, enum type type)
{
    return &body->program->records[type - R0];
}

/* Each of the `seen` candidates is as likely as the others to be the one left in `place`. */
static void consider(struct body *body, enum type type, struct place candidate, uint32_t *seen,
                     struct place *place)
{
    if ((type == VOID || type == candidate.type) && one_in(body, ++*seen))
        *place = candidate;
}

bool pick_place(struct body *body, enum type type, struct place *place)
{
    *place = (struct place){.type = type == VOID ? random_type(body->program) : type};
    if (one_in(body, 5) && take(body, 0, SHARES))
        return true;
    uint32_t seen = 0;
    for (uint32_t i = 0; i < body->variable_count; i++) {
        const struct variable *owner = &body->variables[i];
        if (is_array(owner->type))
            consider(body, type, (struct place){element_of(owner->type), owner, 0}, &seen, place);
        if (owner->type < R0)
            continue;
        const struct record *record = record_of(body, owner->type);
        for (uint32_t field = 0; field < record->field_count; field++)
            consider(body, type, (struct place){record->fields[field], owner, field}, &seen, place);
    }
    return seen > 0;
}

void put_place(struct body *body, const struct place *place)
{
    if (!place->owner) {
        put(body, "g%u", place->type);
        return;
    }
    uint32_t owner = place->owner->number;
    if (!is_array(place->owner->type))
        put(body, "v%u.m%u", owner, place->field);
    else if (one_in(body, 2))
        put(body, "v%u[($i & 3) %% len(v%u)]", owner, owner);
    else
        put(body, "v%u[len(v%u) - 1]", owner, owner);
}

static void put_stored_digest(struct body *body, enum type type, const char *value)
{
    if (type == INT)
        put(body, "%s", value);
    else if (type == FLOAT)
        put(body, "whole(%s * 64.0)", value);
    else if (type == BOOL)
        put(body, "bit(%s)", value);
    else
        put(body, "digest(%s)", value);
}

/* An INT that depends on the variable, and reads through it if it is a reference. */
void put_digest(struct body *body, const struct variable *variable)
{
    char value[32];
    enum type type = variable->type;
    uint32_t number = variable->number;
    bool looks_inside = variable->use == FIELDS_ONLY || one_in(body, body->is_small ? 8 : 3);
    if (type >= R0) {
        const struct record *record = record_of(body, type);
        put(body, "v%u.m0", number);
        for (uint32_t field = 1; looks_inside && field < record->field_count; field++) {
            if (record->fields[field] < ANY && !one_in(body, 4))
                continue;
            (void)snprintf(value, sizeof value, "v%u.m%u", number, field);
            put(body, " + ");
            put_stored_digest(body, record->fields[field], value);
        }
    } else if (is_array(type) && looks_inside) {
        (void)snprintf(value, sizeof value, "v%u[len(v%u) - 1]", number, number);
        put_stored_digest(body, element_of(type), value);
    } else if (is_array(type) || type == STRING) {
        put(body, "len(v%u)", number);
    } else if (type == JOB) {
        put(body, "progress(v%u)", number);
    } else {
        (void)snprintf(value, sizeof value, "v%u", number);
        put_stored_digest(body, type, value);
    }
}

static bool put_variable(struct body *body, enum type type)
{
    const struct variable *chosen = NULL;
    uint32_t seen = 0;
    for (uint32_t i = 0; i < body->variable_count; i++) {
        const struct variable *variable = &body->variables[i];
        if (variable->use != FIELDS_ONLY && is_subtype(body->program, variable->type, type) &&
            one_in(body, ++seen))
            chosen = variable;
    }
    if (chosen)
        put(body, "v%u", chosen->number);
    return chosen;
}

static bool put_read(struct body *body, enum type type)
{
    struct place place;
    if (!pick_place(body, type, &place))
        return false;
    if (type >= STRING)
        put(body, "or%u(", type);
    put_place(body, &place);
    if (type >= STRING) {
        put(body, ", ");
        put_expression(body, type);
        put(body, ")");
    }
    return true;
}

static bool put_form(struct body *body, enum type type)
{
    const struct form *chosen = NULL;
    uint32_t seen = 0;
    for (const struct form *form = forms; form < forms + COUNT(forms); form++)
        if (form->type == type && may(body, form->cost, 0) && one_in(body, ++seen))
            chosen = form;
    if (chosen) {
        charge(body, chosen->cost, 0);
        expand(body, chosen->text);
    }
    return chosen;
}

static bool put_result(struct body *body, enum type type)
{
    const struct function *function = pick_function(body, type);
    if (function)
        put_call(body, function, "log");
    return function;
}

static bool put_cast(struct body *body, enum type type)
{
    if (type == ANY)
        return false;
    put(body, "as%u($a, ", type);
    put_expression(body, type);
    put(body, ")");
    return true;
}

/* Of exactly this type, an array or a record. */
void put_new(struct body *body, enum type type)
{
    charge(body, 1, 0);
    put(body, "new %s", type_names[type]);
    if (is_array(type)) {
        put(body, "(1 + ($i & 3))");
    } else if (type >= R0 && body->depth_left && !one_in(body, 4)) {
        const struct record *record = record_of(body, type);
        uint32_t depth_left = body->depth_left;
        body->depth_left = one_in(body, 3) ? depth_left - 1 : 0;
        for (uint32_t i = 0; i < record->field_count; i++) {
            put(body, i ? ", " : "(");
            if (record->fields[i] <= STRING || one_in(body, 2))
                put_expression(body, record->fields[i]);
            else if (!put_variable(body, record->fields[i]))
                put(body, "null");
        }
        put(body, ")");
        body->depth_left = depth_left;
    }
}

static void put_box(struct body *body)
{
    enum type type = random_type(body->program);
    if (type == ANY || !take(body, type < ANY, 0)) {
        put(body, "(null as any)");
        return;
    }
    put(body, "(");
    put_expression(body, type);
    put(body, " as any)");
}

static void put_fresh(struct body *body, enum type type)
{
    if (type == INT && one_in(body, 2)) {
        put(body, "%u", below(body, 100));
    } else if (type == INT) {
        put(body, "%s", integers[below(body, COUNT(integers))]);
    } else if (type == FLOAT) {
        put(body, "%s", floats[below(body, COUNT(floats))]);
    } else if (type == BOOL) {
        put(body, one_in(body, 2) ? "true" : "false");
    } else if (type == ANY) {
        put_box(body);
    } else if (type == STRING) {
        put(body, "%s", strings[below(body, COUNT(strings))]);
    } else {
        enum type other = (enum type)(R0 + below(body, TYPE_COUNT - R0));
        put(body, "(");
        put_new(body, is_subtype(body->program, other, type) ? other : type);
        put(body, ")");
    }
}

static bool put_compound(struct body *body, enum type type)
{
    static bool (*const ways[])(struct body *, enum type) = {
        put_form, put_form,   put_form,   put_form, put_read,
        put_read, put_result, put_result, put_cast,
    };
    body->depth_left--;
    bool is_put = ways[below(body, COUNT(ways))](body, type);
    body->depth_left++;
    return is_put;
}

/* It is an operand: no operator around it can take it apart. */
void put_expression(struct body *body, enum type type)
{
    if (body->depth_left && !one_in(body, 3) && put_compound(body, type))
        return;
    bool prefers_fresh = one_in(body, 4) && may(body, type >= JOB, 0);
    if (prefers_fresh || !put_variable(body, type))
        put_fresh(body, type);
}
