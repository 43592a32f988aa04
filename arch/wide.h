/* The scan's vector code, none of which may run unless rw_has_wide(). Each processor's wide.h
 * defines what is inlined:
 *
 *   RW_WIDE                           the attributes of a function that uses vector code
 *   rw_has_wide()                     whether this processor can run such a function
 *   rw_wide_match(keys, key)          the index of the first of RW_WIDE_KEYS bytes that equals
 *                                     `key`, or else 64
 *   rw_wide_bits(word, first, count)  those bits of the word
 */
#ifndef ARCH_WIDE_H
#define ARCH_WIDE_H

#include "arch/expand.h"

enum { RW_WIDE_KEYS = 16 };

#if defined(__x86_64__)
#include "arch/x86_64/wide.h"
#else
#include "arch/aarch64/wide.h"
#endif

rw_expander rw_expand_widely;

enum { RW_PROBE_WORDS = 8 };

/* Returns whether there is a word w with (uint32_t)(w - low) <= span. If so, it has written a bit
 * for each word, lowest first, in count / 8 + 1 bytes. It needs RW_PROBE_WORDS words or more. */
bool rw_probe(const rw_word *words, size_t count, uint32_t low, uint32_t span, uint8_t *bits);

#endif
