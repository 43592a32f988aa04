/* The generator writes random programs for rwvm. Each is well typed, ends without an error, and
 * prints the same whatever the tiers, the collector and the scheduler do. */
#ifndef TESTS_VM_RANDOM_SUPPORT_GENERATE_H
#define TESTS_VM_RANDOM_SUPPORT_GENERATE_H

#include <stdint.h>
#include <stdio.h>

/* What comes after this line of a program is not random. */
#define LIBRARY_HEADING "# The library.\n"

/* The text depends on the seed alone, on any processor. Any thread may call it. */
void generate_program(FILE *out, uint64_t seed);

/* The next number below `bound` of the sequence that `state` is at. */
uint32_t draw(uint64_t *state, uint32_t bound);

#endif
