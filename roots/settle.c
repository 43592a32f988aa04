/* What follows the scans of a stack: derived pointers get their bases back, and the watermark
 * rises. */
#include "roots/runtime.h"
#include "roots/sprint.h"

typedef struct settler {
    rw_stack_state *state;
    rw_sprinter sprinter;
} settler;

static void add_base(void *context, const rw_frame_root *derived)
{
    settler *settle = context;
    rw_stack_state *state = settle->state;
    if (settle->sprinter.derived_seen++ < state->passed_over || state->unsettled == 0)
        return;
    *derived->slot.word += rw_slot_load(&state->runtime->format, derived->type, derived->base);
    state->unsettled--;
}

static void settle_run(settler *settle, rw_exit_record *record)
{
    rw_run run;
    if (rw_run_open(&run, &settle->state->stack, record, NULL) != RW_OK)
        return;
    while (settle->state->unsettled) {
        rw_sprint(&run, &settle->sprinter, UINT64_MAX);
        if (rw_run_is_over(&run) || rw_run_find(&run, settle->sprinter.index, NULL) != RW_OK)
            return;
        rw_run_derived(&run, add_base, settle);
        rw_run_step(&run);
    }
}

/* Walks again, since a list of the derived pointers would need memory. It stops in the run of the
 * last of them, so it never comes to a record at which the scan failed. */
static void settle_derived(rw_stack_state *state)
{
    rw_runtime *runtime = state->runtime;
    settler settle = {state,
                      {&runtime->index, runtime->is_wide, NULL, add_base, .context = &settle}};
    atomic_size_t *reading = rw_pool_enter(&runtime->index.pool);
    for (rw_record *record = state->stack.top; record && state->unsettled; record = record->older)
        if (rw_is_exit(record->kind))
            settle_run(&settle, (rw_exit_record *)record);
    rw_pool_leave(reading);
}

void rw_settle_stack(rw_stack *stack)
{
    rw_watermark_review(stack);
    if (rw_state_of(stack)->unsettled)
        settle_derived(rw_state_of(stack));
    rw_watermark_raise(stack);
    rw_state_of(stack)->is_scanned = false;
}
