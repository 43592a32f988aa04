/* The vector operations that the tuned scan inlines. Each processor's wide.h defines:
 *
 *   RW_WIDE           the attributes of a function that uses them
 *   rw_has_wide()     whether this processor can run such a function
 *   rw_wide_match(keys, key)
 *                     the index of the first of the RW_WIDE_KEYS bytes that equals `key`, or else
 * 64 rw_wide_bits(word, first, count) those bits of the word
 */
#ifndef ARCH_WIDE_H
#define ARCH_WIDE_H

#include "arch/kernels.h"

enum { RW_WIDE_KEYS = 16 };

#if defined(__x86_64__)
#include "arch/x86_64/wide.h"
#else
#include "arch/aarch64/wide.h"
#endif

#endif
