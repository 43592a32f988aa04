/* The scan's SIMD code, none of which may run unless rw_has_simd() is true. Each processor has a .c
 * file that defines rw_simd_kernels, and a simd.h that defines what is inlined:
 *
 *   RW_SIMD                           the attributes of a function that uses SIMD code
 *   rw_has_simd()                     whether this processor can run such a function
 *   rw_simd_match(keys, key)          a mask of those of RW_SIMD_KEYS bytes that equal `key`
 *   RW_SIMD_BITS_A_KEY                how many bits that mask has for each byte
 *   rw_simd_bits(word, first, count)  `count` bits of the word, from bit `first` up
 *   rw_simd_note_saves(homes, base, offsets)
 *                                     records where a frame saved the callee-saved registers: for
 *                                     each of RW_ARCH_LANES offsets that is negative, sets the
 *                                     matching element of `homes` to `base` plus that offset
 */
#pragma once

#include "arch/arch.h"
#include "arch/kernels.h"

enum { RW_SIMD_KEYS = 16 };

/* Indexed by a byte whose bits mark eight consecutive words. An entry packs the byte offsets of the
 * marked words, lowest first, one offset to a byte. */
extern const uint64_t rw_marked_words[256];

#if defined(__x86_64__)
#include "arch/x86_64/simd.h"
#elif defined(__aarch64__)
#include "arch/aarch64/simd.h"
#else
#error "rootwalk does not support this processor"
#endif
