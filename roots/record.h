/* The roots that records hold, and the checks on their chain. */
#ifndef ROOTS_RECORD_H
#define ROOTS_RECORD_H

#include "roots/run.h"
#include "stackmaps/types.h"

#include <rootwalk/conservative.h>
#include <rootwalk/scope.h>

typedef struct rw_conservative_record {
    rw_record record;
    uintptr_t end; /* the frames lie below this, down to the next entry record */
} rw_conservative_record;

/* Moves a chain that began as zeros to the next `record`, and checks it. That is NULL at the bottom
 * and after a failure. `entry` is the newer record at which the C frames around it end. */
rw_status rw_chain_next(rw_chain *chain, const rw_stack *stack, rw_error *error);

/* The words that the frames of the chain's conservative record can hold. */
rw_span rw_conservative_span(const rw_chain *chain);

/* The references among a resolve record's arguments. */
void rw_argument_roots(rw_exit_record *record, rw_root_callback *each, void *context);

/* The result registers of a resolve or poll record. */
rw_result rw_result_load(const rw_exit_record *record);
void rw_result_store(rw_exit_record *record, const rw_result *result);

/* What `span_count` is until `describe` sets it. */
#define RW_SPANS_UNSET UINT32_MAX

/* Checks that every span of the frame can be scanned. */
rw_status rw_spans_check(const rw_interpreter_frame *frame, rw_error *error);

/* The roots of a span that has been checked. */
void rw_span_roots(const rw_span *span, uint32_t position, rw_root_callback *each, void *context);

static inline rw_span rw_scope_span(const rw_scope *scope)
{
    return (rw_span){.slots = scope->slots, .count = scope->count, .type = scope->type};
}

static inline rw_slot rw_span_slot(const rw_span *span, size_t index)
{
    intptr_t natural = !span->liveness && span->type == RW_NARROW ? 4 : 8;
    return (rw_slot){(rw_word *)((char *)span->slots +
                                 (intptr_t)index * (span->stride ? span->stride : natural))};
}

/* For a span without liveness. */
static inline bool rw_span_has_root(const rw_span *span, size_t index)
{
    if (span->bitmap && !rw_has_bit(span->bitmap, index))
        return false;
    return !span->tag_mask ||
           ((const uint8_t *)rw_span_slot(span, index).word)[span->tag_offset] & span->tag_mask;
}

#endif
