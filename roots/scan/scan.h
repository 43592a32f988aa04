/* The scan of one stack. Each visitor here must have passed rw_visitor_check. */
#pragma once

#include <rootwalk/scan.h>

/* The same as rw_scan_stack, but with no effect on claims. */
rw_status rw_scan_checked(rw_stack *stack, const rw_visitor *visitor, rw_error *error);

/* Scans a stack for the verifier, and leaves the watermark as it is. The scan ends at the watermark
 * only if `uses_watermark` is set. The caller has checked that the stack is stopped. */
rw_status rw_scan_aside(rw_stack *stack, const rw_visitor *visitor, bool uses_watermark,
                        rw_error *error);

/* The same as rw_settle_stack, but with no effect on claims. */
void rw_settle_frames(rw_stack *stack);
