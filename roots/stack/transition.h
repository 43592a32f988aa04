/* Reads the records that the transition stubs and signal handlers push. */
#pragma once

#include "roots/stack/root_sink.h"

/* Lists the references among a resolve record's arguments. */
void rw_argument_roots(rw_exit_record *record, rw_root_sink *sink);

/* Whether a signal stopped the frame below the record, so that no return resumes that frame. */
bool rw_is_signal_record(const rw_exit_record *record);
