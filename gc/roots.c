/* A collection's roots. A scan can fail half way, so the first one only takes notes. If they all
 * fit in the log, as a minor collection's usually do, there is no other scan. */
#include "gc/heap.h"

#include <string.h>

static void log_batch(void *context, const rw_batch *batch)
{
    rw_root_log *log = context;
    size_t before = log->counts[batch->type];
    log->counts[batch->type] += batch->count;
    if (batch->type != RW_NARROW && log->counts[batch->type] <= RW_LOGGED_ROOTS)
        memcpy(&log->slots[batch->type][before], batch->slots, batch->count * sizeof(rw_slot));
}

rw_status rw_roots_find(rw_heap *heap, rw_collection collection, rw_error *error)
{
    rw_root_log *log = &heap->roots;
    memset(log, 0, offsetof(rw_root_log, slots));
    if (collection == RW_COLLECT_MINOR) {
        log->low = heap->nursery.start + sizeof(rw_word);
        log->high = log->low + heap->nursery.used;
    }
    rw_visitor visitor = {log_batch, log, log->low, log->high, heap->stats.scan, 0};
    rw_status status = rw_scan(heap->runtime, &visitor, error);
    log->stats = visitor.stats;
    if (status == RW_OK && log->counts[RW_NARROW])
        return rw_fail(error, RW_ERR_USAGE,
                       "a root has type RW_NARROW, which this collector does not support; keep "
                       "references in RW_REF or RW_TAGGED slots");
    return status;
}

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

void rw_roots_each(rw_heap *heap, rw_slot_action *action, void *context)
{
    const rw_root_log *log = &heap->roots;
    root_action each = {action, context};
    if (log->counts[RW_REF] > RW_LOGGED_ROOTS || log->counts[RW_TAGGED] > RW_LOGGED_ROOTS) {
        rw_visitor visitor = {act_on_batch, &each, log->low, log->high, {0}, 0};
        /* The same frames have been scanned once, so this cannot fail. */
        (void)rw_scan(heap->runtime, &visitor, NULL);
        return;
    }
    for (rw_type type = RW_REF; type <= RW_TAGGED; type++)
        act_on_batch(&each, &(rw_batch){type, log->counts[type], log->slots[type]});
}
