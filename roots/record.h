/* The roots that records hold, and the checks on their chain. */
#ifndef ROOTS_RECORD_H
#define ROOTS_RECORD_H

#include "roots/run.h"

#include <rootwalk/scope.h>

/* Checks a record, given whether it ends a compiled run that was just walked. */
rw_status rw_record_check(const rw_record *record, bool ends_run, rw_error *error);

/* The references among a resolve record's arguments. */
void rw_argument_roots(rw_exit_record *record, rw_root_callback *each, void *context);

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

#endif
