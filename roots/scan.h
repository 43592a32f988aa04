/* The scan of one stack, and the settling that follows. The visitors have been checked. */
#ifndef ROOTS_SCAN_H
#define ROOTS_SCAN_H

#include <rootwalk/scan.h>

/* rw_scan_stack. */
rw_status rw_scan_checked(rw_stack *stack, const rw_visitor *visitor, rw_error *error);

/* A scan of a stopped stack that leaves the watermark as it is, and stops there only if told to. */
rw_status rw_scan_aside(rw_stack *stack, const rw_visitor *visitor, bool uses_watermark,
                        rw_error *error);

/* rw_settle_stack. The collector may have vouched that no object is left in the scans' range. */
void rw_settle_frames(rw_stack *stack, bool is_range_empty);

#endif
