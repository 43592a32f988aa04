/* The scan of one stack, for a visitor that has been checked. */
#pragma once

#include <rootwalk/scan.h>

/* rw_scan_stack. */
rw_status rw_scan_checked(rw_stack *stack, const rw_visitor *visitor, rw_error *error);

/* A scan of a stopped stack that leaves the watermark as it is, and stops there only if told to. */
rw_status rw_scan_aside(rw_stack *stack, const rw_visitor *visitor, bool uses_watermark,
                        rw_error *error);

/* rw_settle_stack, but for the claim. */
void rw_settle_frames(rw_stack *stack);
