/* Bodies that are no longer registered, kept so that samples can still be named.
 *
 * Each one that is added begins a generation. A body that was there in generation g has an
 * `unloaded_in` above g, and of several at one address it has the lowest such.
 * x the runtime's lock. */
#pragma once

#include "roots/profile/state.h"

#include <rootwalk/sample.h>

/* Just before the index drops the body. */
void rw_unloaded_add(rw_profiler *profiler, rw_code *code);

/* As rw_sample_name, for a known body. Async-signal-safe. */
size_t rw_name_address(const rw_code *code, uintptr_t address, uintptr_t sp,
                       rw_sample_frame *frames, size_t capacity);
