/* Bodies that are no longer registered, kept so that earlier samples can still be named.
 *
 * Unregistering a body begins a new generation, which becomes the body's `unloaded_in`. So a body
 * that was registered during generation g has an `unloaded_in` above g. If several such bodies have
 * had one address, a sample from g belongs to the one with the lowest `unloaded_in`.
 *
 * A pack is kept as a whole. One of its bodies that was unregistered earlier has an `unloaded_in`
 * of its own. */
#pragma once

#include "roots/profile/state.h"

#include <rootwalk/sample.h>

/* Call it with the runtime's lock, just before the body is removed from the index. `code` may stand
 * for a whole group. */
void rw_unloaded_add(rw_profiler *profiler, rw_code *code);

/* Does what rw_sample_name does, for a body that is already known. Async-signal-safe. */
size_t rw_name_address(const rw_code *code, uintptr_t address, uintptr_t sp,
                       rw_sample_frame *frames, size_t capacity);
