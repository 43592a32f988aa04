/* The probe does all that a host can do with bytes that may be a pack. It needs no Check, so that
 * a fuzzer can use it too. */
#ifndef TESTS_SUPPORT_PACK_PROBE_H
#define TESTS_SUPPORT_PACK_PROBE_H

#include <rootwalk/pack.h>

/* Makes the pack's checksum match its bytes. */
void mend_pack_checksum(uint8_t *bytes, size_t size);
/* The size that the pack's header implies, or 0 if there is no whole header. */
uint64_t implied_pack_size(const uint8_t *bytes, size_t size);

/* Registers the bytes where they lie, in a new runtime. Then looks up every body and safepoint,
 * registers a neighbour, removes the bodies one by one, and reads the maps back. Returns what went
 * wrong, or NULL. Leaves the outcome of the registration in `error`. */
const char *probe_pack(const rw_allocator *allocator, const uint8_t *bytes, size_t size,
                       rw_error *error);

#endif
