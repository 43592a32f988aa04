/* Reads and writes the result registers in a record. <rootwalk/transition.h> declares the rest of
 * callconv.c. */
#pragma once

#include <rootwalk/transition.h>

/* The record must be a resolve or poll record, since only those have room for these registers. */
rw_result rw_result_load(const rw_exit_record *record);
void rw_result_store(rw_exit_record *record, const rw_result *result);
