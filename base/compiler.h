/* What the libraries ask of the compiler beyond C11, and the switch for their internal checks. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

#define RW_ALWAYS_INLINE static inline __attribute__((always_inline))

/* For code that reads every word of a frame, including the words that a sanitizer guards. */
#define RW_UNSANITIZED __attribute__((no_sanitize("address", "thread")))

/* Asserts an invariant, in builds that define RW_DEBUG: the Makefile's unoptimised and sanitizer
 * builds. Other builds compile the condition but never evaluate it, so they cannot abort. */
#ifdef RW_DEBUG
#define RW_CHECK(condition) assert(condition)
#else
#define RW_CHECK(condition) ((void)(false && (condition)))
#endif

/* The same as `condition ? if_true : if_false`, compiled to a conditional move. Use it where the
 * condition varies from frame to frame, so that a branch would often be mispredicted. */
static inline uintptr_t rw_choose(bool condition, uintptr_t if_true, uintptr_t if_false)
{
    __asm__("" : "+r"(if_true), "+r"(if_false));
    return __builtin_expect_with_probability(condition, 1, 0.5) ? if_true : if_false;
}
