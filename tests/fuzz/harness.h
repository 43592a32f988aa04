/* This header declares what the libFuzzer targets share. */
#ifndef TESTS_FUZZ_HARNESS_H
#define TESTS_FUZZ_HARNESS_H

#include "stackmaps/llvm/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts unless `holds`, so that libFuzzer keeps the input. */
void expect(bool holds, const char *what);

/* A block of just these bytes, so that ASan sees a read past either end. The caller frees it. */
uint8_t *copy_bytes(rw_bytes bytes);

/* Gives a sink the maps that it finds in `input`, using only `allocator`. */
typedef rw_status map_source(const rw_allocator *allocator, const void *input, rw_map_sink sink,
                             rw_error *error);

/* Registers the maps, and unregisters them. Each must survive being stored and loaded, and be found
 * at each of its safepoints; a refusal must give a reason. The allocator refuses its
 * `failing_call`, counted from 1, or none for 0. */
void try_maps(map_source *source, const void *input, size_t failing_call);

/* Gives the bytes to probe_pack (tests/support/pack_probe.h), with the same kind of allocator. */
void try_pack(rw_bytes bytes, size_t failing_call);

#endif
