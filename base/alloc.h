/* Allocation of the libraries' own structures, through the host's hooks. */
#pragma once

#include <rootwalk/allocator.h>
#include <stdbool.h>
#include <stdint.h>

/* A copy of `*allocator`, or malloc and free if it is NULL. */
rw_allocator rw_allocator_or_default(const rw_allocator *allocator);

/* Returns zeroed memory, or NULL. */
void *rw_zeroed(const rw_allocator *allocator, size_t size);
/* Accepts NULL. `size` is the size that was allocated. */
void rw_release(const rw_allocator *allocator, void *memory, size_t size);
