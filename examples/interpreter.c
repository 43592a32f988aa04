/* A stack interpreter with tagged values, frames of its own and a generational copying collector
 * of its own. It uses librootwalk alone, with watermarks and the verifier, on any processor. */
#include <err.h>
#include <rootwalk/rootwalk.h>
#include <stdio.h>
#include <string.h>

/* An odd value is an integer. An even one is the address of a pair, or 0 for nil. */
typedef rw_word value;
static const rw_format format = {.tag_mask = 1, .address_mask = UINT64_MAX};

/* Pairs never change, so an old one never refers to a young one, and there is no write barrier. */
typedef struct pair {
    value head, tail, forward;
} pair;

enum { NURSERY = 32, OLD = 4096, FULL_EVERY = 32, DEPTH = 1000, FRAME_SLOTS = 4 };

typedef struct space {
    pair pairs[OLD];
    size_t used;
} space;

static space spaces[3];
static space *const nursery = &spaces[0];
static space *old = &spaces[1], *spare = &spaces[2];
static size_t collections, moves;
static uint64_t frames_scanned, frames_present;

static rw_runtime *runtime;
static rw_stack *stack;
static rw_verifier *verifier;
static rw_error error;

static void check(rw_status status)
{
    if (status != RW_OK)
        errx(1, "%s", error.message);
}

static bool holds(const space *in, uintptr_t address)
{
    return address - (uintptr_t)in->pairs < sizeof in->pairs;
}

/* Tells the verifier which object an address is in. */
static rw_region locate(void *context, uintptr_t pointer, rw_extent *object)
{
    (void)context;
    for (const space *in = spaces; in < spaces + 3; in++) {
        if (!holds(in, pointer))
            continue;
        size_t index = (pointer - (uintptr_t)in->pairs) / sizeof(pair);
        uintptr_t start = (uintptr_t)&in->pairs[index];
        *object = (rw_extent){.reference = start, .low = start, .high = start + sizeof(pair)};
        return index < in->used ? RW_IN_OBJECT : RW_NO_OBJECT;
    }
    return RW_OUTSIDE_HEAP;
}

static value copy(value word)
{
    if (!word || !rw_tagged_is_reference(&format, word) || holds(old, word))
        return word;
    pair *from = (pair *)word;
    if (!from->forward) {
        if (old->used == OLD)
            errx(1, "the heap is full");
        old->pairs[old->used] = *from;
        from->forward = (value)&old->pairs[old->used++];
        moves++;
    }
    return from->forward;
}

static void copy_roots(void *context, const rw_batch *batch)
{
    (void)context;
    for (size_t i = 0; i < batch->count; i++) {
        uintptr_t object = rw_batch_load(batch, i);
        if (object)
            rw_batch_store(batch, i, copy(object));
    }
}

static void vacate(space *from)
{
    memset(from->pairs, 0xda, from->used * sizeof(pair));
    from->used = 0;
}

/* A minor collection empties the nursery into the old space, and a full one both into the spare. */
static void collect(bool is_full)
{
    check(rw_verify(verifier, &error));
    rw_scan_stats met = {0};
    rw_visitor visitor = {.visit = copy_roots, .stats = &met};
    if (is_full) {
        space *from = old;
        old = spare;
        spare = from;
    } else {
        visitor.low = (uintptr_t)nursery->pairs;
        visitor.high = (uintptr_t)(nursery->pairs + NURSERY);
        visitor.watermark_gap = RW_DEFAULT_WATERMARK_GAP;
    }
    size_t traced = old->used;
    check(rw_scan(runtime, &visitor, &error));
    for (; traced < old->used; traced++) {
        old->pairs[traced].head = copy(old->pairs[traced].head);
        old->pairs[traced].tail = copy(old->pairs[traced].tail);
    }
    rw_settle(runtime);
    vacate(nursery);
    vacate(spare);
    frames_scanned += met.frames_interpreted;
}

typedef enum opcode { ARGUMENT, NUMBER, NIL, ADD, CONS, HEAD, TAIL, IF_SAME, CALL, RETURN } opcode;

typedef struct instruction {
    opcode op;
    int operand;
} instruction;

/* A frame's slots are its one argument and then its operands. */
typedef struct frame {
    const char *name;
    const instruction *code;
    uint32_t position;
    value *slots, *top;
} frame;

/* One run of the interpreter. The record comes first, so that `describe` can find the rest. */
typedef struct run {
    rw_interpreter_record record;
    frame *oldest, *newest;
} run;

static void *describe(const rw_interpreter_record *record, void *newer, rw_interpreter_frame *out)
{
    const run *self = (const run *)record;
    if (newer == self->oldest)
        return NULL;
    frame *at = newer ? (frame *)newer - 1 : self->newest;
    out->name = at->name;
    out->position = at->position;
    out->span_count = 1;
    out->spans[0] =
        (rw_span){.slots = at->slots, .count = (size_t)(at->top - at->slots), .type = RW_TAGGED};
    return at;
}

static value number(intptr_t n)
{
    return (value)n << 1 | 1;
}

static const pair *as_pair(value word)
{
    if (!word || !rw_tagged_is_reference(&format, word))
        errx(1, "not a pair");
    return (const pair *)word;
}

/* The operands stay in the frame, where they are roots, until the pair has been allocated. */
static void cons(const run *self)
{
    frame *at = self->newest;
    if (nursery->used == NURSERY) {
        frames_present += (uint64_t)(at - self->oldest) + 1;
        collect(++collections % FULL_EVERY == 0);
    }
    pair *made = &nursery->pairs[nursery->used++];
    *made = (pair){.head = at->top[-2], .tail = at->top[-1]};
    at->top--;
    at->top[-1] = (value)made;
}

/* Runs a function of one argument, which may call itself up to DEPTH times. */
static value interpret(const char *name, const instruction *code, value argument)
{
    frame frames[DEPTH + 1];
    value slots[(DEPTH + 1) * FRAME_SLOTS] = {argument};
    frames[0] = (frame){name, code, 0, slots, slots + 1};
    run self = {.oldest = frames, .newest = frames};
    rw_interpreter_open(stack, &self.record, describe, true);
    for (;; self.newest->position++) {
        frame *at = self.newest;
        instruction next = at->code[at->position];
        /* clang-format off */
        switch (next.op) {
        case ARGUMENT: *at->top++ = at->slots[0]; break;
        case NUMBER:   *at->top++ = number(next.operand); break;
        case NIL:      *at->top++ = 0; break;
        case ADD:      at->top--; at->top[-1] += at->top[0] - 1; break;
        case CONS:     cons(&self); break;
        case HEAD:     at->top[-1] = as_pair(at->top[-1])->head; break;
        case TAIL:     at->top[-1] = as_pair(at->top[-1])->tail; break;
        /* clang-format on */
        case IF_SAME:
            at->top -= 2;
            at->position += at->top[0] == at->top[1] ? 0 : (uint32_t)next.operand;
            break;
        case CALL: /* The argument becomes the callee's: no slot may be a root twice. */
            at->top--;
            *++self.newest = (frame){name, code, UINT32_MAX, at->top, at->top + 1};
            break;
        case RETURN:
            if (at == self.oldest) {
                check(rw_interpreter_close(stack, &self.record, &error));
                return at->top[-1];
            }
            self.newest--;
            rw_interpreter_resume(stack, &self.record, self.newest);
            *self.newest->top++ = at->top[-1];
            break;
        }
    }
}

/* clang-format off */
/* boxes(n) = n == 0 ? nil : cons(cons(n, nil), boxes(n - 1)) */
static const instruction boxes[] = {
    {ARGUMENT, 0}, {NUMBER, 0}, {IF_SAME, 2}, {NIL, 0}, {RETURN, 0},
    {ARGUMENT, 0}, {NIL, 0}, {CONS, 0},
    {ARGUMENT, 0}, {NUMBER, -1}, {ADD, 0}, {CALL, 0}, {CONS, 0}, {RETURN, 0},
};
/* sum(list) = list == nil ? 0 : head(head(list)) + sum(tail(list)) */
static const instruction sum[] = {
    {ARGUMENT, 0}, {NIL, 0}, {IF_SAME, 2}, {NUMBER, 0}, {RETURN, 0},
    {ARGUMENT, 0}, {HEAD, 0}, {HEAD, 0},
    {ARGUMENT, 0}, {TAIL, 0}, {CALL, 0}, {ADD, 0}, {RETURN, 0},
};
/* clang-format on */

int main(void)
{
    check(rw_runtime_create(&(rw_runtime_options){.format = format}, &runtime, &error));
    check(rw_stack_create(runtime, &stack, &error));
    check(rw_verifier_create(runtime, locate, NULL, &verifier, &error));

    value list = interpret("boxes", boxes, number(DEPTH));
    value before = list;
    rw_scope scope;
    rw_scope_open(stack, &scope, &list, 1, RW_TAGGED);
    collect(true);
    check(rw_scope_close(stack, &scope, &error));
    if (list == before)
        errx(1, "the list did not move");

    value total = interpret("sum", sum, list);
    if (total != number(DEPTH * (DEPTH + 1) / 2))
        errx(1, "the sum is wrong");
    if (frames_scanned > frames_present / 4)
        errx(1, "the watermark saved too little");
    printf("sum %zu, after %zu moves\n", (size_t)(total >> 1), moves);
    rw_verifier_destroy(verifier);
    rw_runtime_destroy(runtime);
    return 0;
}
