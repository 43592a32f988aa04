/* What the stubs leave in their records, as the other modules need it. */
#pragma once

#include "roots/stack/root_sink.h"

/* The references among a resolve record's arguments. */
void rw_argument_roots(rw_exit_record *record, rw_root_sink *sink);

/* Whether a signal stopped the frame below the record, so that no return resumes that frame. */
bool rw_is_signal_record(const rw_exit_record *record);
