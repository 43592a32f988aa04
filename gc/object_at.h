/* Finds the object around an address, for interior and ambiguous roots and the verifier. */
#pragma once

#include "gc/space.h"

/* The object that includes the byte at `address`, header and padding counted, or NULL. It works
 * only before anything has moved, and in a minor collection finds only young objects. */
rw_word *rw_object_at(rw_heap *heap, rw_collection collection, uintptr_t address);
/* Records where an object starts, which shortens the search for the objects after it. */
void rw_note_header(const rw_space *space, rw_word *header);
/* Runs rw_verify, which checks every root against the heap's objects. */
rw_status rw_heap_verify(rw_heap *heap, rw_error *error);
