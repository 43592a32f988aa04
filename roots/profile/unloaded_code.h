/* Bodies that are no longer registered, kept so that samples can still be named.
 *
 * Each one that is added begins a generation. A body that was there in generation g has an
 * `unloaded_in` above g, and of several at one address it has the lowest such.
 * All but `generation` needs the runtime's lock. */
#pragma once

#include "stackmaps/index/code_info.h"

#include <rootwalk/sample.h>

/* Zeros make one that keeps nothing. */
typedef struct rw_unloaded {
    _Atomic(uint64_t) generation;
    rw_block ring; /* while keeping, `next` leads through the bodies, newest first, and back here */
} rw_unloaded;

/* Just before the index drops the body. */
void rw_unloaded_add(rw_unloaded *unloaded, rw_code *code);

/* As rw_sample_name, for a known body. Async-signal-safe. */
size_t rw_name_address(const rw_code *code, uintptr_t address, uintptr_t sp,
                       rw_sample_frame *frames, size_t capacity);
