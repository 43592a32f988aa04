/* The result registers of a call. <rootwalk/transition.h> declares the rest of callconv.c. */
#pragma once

#include <rootwalk/transition.h>

/* These two are for a resolve or poll record, which has room for the result registers. */
rw_result rw_result_load(const rw_exit_record *record);
void rw_result_store(rw_exit_record *record, const rw_result *result);
