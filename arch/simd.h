/* The scan's vector code, none of which may run unless rw_has_simd(). Each processor has a .c file
 * with rw_simd_kernels, and a wide.h that defines what is inlined:
 *
 *   RW_SIMD                           the attributes of a function that uses vector code
 *   rw_has_simd()                     whether this processor can run such a function
 *   rw_simd_match(keys, key)          a mask of those of RW_SIMD_KEYS bytes that equal `key`
 *   RW_SIMD_BITS_A_KEY                how many bits that has for each
 *   rw_simd_bits(word, first, count)  those bits of the word
 *   rw_simd_note_saves(homes, base, offsets)
 *                                     for each of RW_ARCH_LANES lanes whose offset is negative,
 *                                     sets the home to `base` plus that offset
 */
#pragma once

#include "arch/arch.h"
#include "arch/kernels.h"

enum { RW_SIMD_KEYS = 16 };

/* For each value of a byte: the byte offsets of the words that it marks, lowest first, one to a
 * byte. */
extern const uint64_t rw_marked_words[256];

#if defined(__x86_64__)
#include "arch/x86_64/simd.h"
#else
#include "arch/aarch64/simd.h"
#endif
