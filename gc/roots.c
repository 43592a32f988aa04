/* A collection's roots. A scan can fail half way, so the first one only takes notes. If they all
 * fit in the log, as a minor collection's usually do, there is no other scan. */
#include "gc/heap.h"

#include <string.h>

typedef struct root_action {
    rw_slot_action *call;
    void *context;
} root_action;

static void act_on_batch(void *context, const rw_batch *batch)
{
    const root_action *action = context;
    for (size_t i = 0; i < batch->count; i++)
        action->call(action->context, batch->slots[i], batch->type);
}

static void log_batch(rw_root_log *log, const rw_batch *batch)
{
    size_t before = log->counts[batch->type];
    log->counts[batch->type] += batch->count;
    if (log->counts[batch->type] <= RW_LOGGED_ROOTS)
        memcpy(&log->slots[batch->type][before], batch->slots, batch->count * sizeof(rw_slot));
    if (log->reach)
        act_on_batch(&(root_action){log->reach, log->context}, batch);
}

static void note_batch(void *context, const rw_batch *batch)
{
    rw_heap *heap = context;
    rw_root_log *log = &heap->roots;
    if (log->status != RW_OK)
        return;
    if (batch->type <= RW_TAGGED)
        log_batch(log, batch);
    else
        log->status = rw_fail(log->error, RW_ERR_USAGE,
                              "a root has type RW_NARROW, which this collector does not support; "
                              "keep references in RW_REF or RW_TAGGED slots");
}

static void note_failure(rw_root_log *log, rw_status status)
{
    if (status != RW_OK)
        log->status = status;
}

void rw_roots_find(rw_heap *heap, rw_collection collection, rw_slot_action *reach, void *context,
                   rw_error *error)
{
    rw_root_log *log = &heap->roots;
    memset(log, 0, offsetof(rw_root_log, slots));
    log->visitor = (rw_visitor){.visit = note_batch, .context = heap, .stats = heap->stats.scan};
    log->reach = reach;
    log->context = context;
    log->error = error;
    if (collection == RW_COLLECT_MINOR) {
        log->visitor.low = heap->nursery.start + sizeof(rw_word);
        log->visitor.high = log->visitor.low + heap->nursery.used;
        /* A fiber has no barrier to say that it has come by young references. */
        rw_fibers_claim(heap);
    }
    note_failure(log, rw_scan(heap->runtime, &log->visitor, error));
}

void rw_roots_find_in(rw_heap *heap, const rw_word *holder)
{
    rw_root_log *log = &heap->roots;
    rw_stack *stack = rw_stack_of(holder);
    if (log->status == RW_OK && stack && rw_stack_claim(stack))
        note_failure(log, rw_scan_stack(stack, &log->visitor, log->error));
}

/* One that reports the same range of references as the first scan did. */
static rw_visitor visitor_for(const rw_heap *heap, void (*visit)(void *, const rw_batch *),
                              void *context)
{
    const rw_visitor *first = &heap->roots.visitor;
    return (rw_visitor){visit, context, first->low, first->high, {0}, 1 << RW_REF | 1 << RW_TAGGED};
}

void rw_roots_update(rw_heap *heap, rw_slot_action *update, void *context)
{
    const rw_root_log *log = &heap->roots;
    root_action each = {update, context};
    if (log->counts[RW_REF] > RW_LOGGED_ROOTS || log->counts[RW_TAGGED] > RW_LOGGED_ROOTS) {
        rw_visitor visitor = visitor_for(heap, act_on_batch, &each);
        /* The same frames have been scanned once, so this cannot fail. */
        (void)rw_scan(heap->runtime, &visitor, NULL);
        return;
    }
    for (rw_type type = RW_REF; type <= RW_TAGGED; type++)
        act_on_batch(&each, &(rw_batch){type, log->counts[type], log->slots[type]});
}

typedef struct weak_action {
    rw_fate *fate;
    void *context;
} weak_action;

static void update_weak_batch(void *context, const rw_batch *batch)
{
    const weak_action *action = context;
    for (size_t i = 0; i < batch->count; i++)
        *batch->slots[i].word = action->fate(action->context, *batch->slots[i].word);
}

void rw_weak_update(rw_heap *heap, rw_fate *fate, void *context)
{
    weak_action each = {fate, context};
    rw_visitor visitor = visitor_for(heap, update_weak_batch, &each);
    rw_scan_weak(heap->runtime, &visitor);
    rw_fibers_sweep(heap, fate, context);
}
