/* Output for profilers. In each, a byte of a name that its readers would misread is given as \xNN.
 * The streams stay the host's. */
#ifndef ROOTWALK_PROFILE_H
#define ROOTWALK_PROFILE_H

#include <rootwalk/stack.h>
#include <stdio.h>

RW_BEGIN_DECLS

/* Counts of samples, by their stack. It copies the names, so code may be unloaded at any time. */
typedef struct rw_profile rw_profile;

enum { RW_PROFILE_DEPTH = 256, RW_MIN_PROFILE_SIZE = 4096 };

/* The profile has `size` bytes, and never grows: each distinct call path takes about 48 and the
 * length of its last name. Fails with RW_ERR_USAGE if that is too few, or RW_ERR_MEMORY. */
rw_status rw_profile_create(const rw_allocator *allocator, size_t size, rw_profile **profile,
                            rw_error *error);
/* Accepts NULL. No handler may still use it. */
void rw_profile_destroy(rw_profile *profile);

/* Counts a sample, as rw_sample_take gives it, with a fiber's frames on top of its resumers'.
 * Async-signal-safe, on any number of threads at once. It needs about 26 KiB of stack. */
void rw_profile_sample(rw_profile *profile, const rw_stack *stack, const void *ucontext);

/* Writes folded stacks, as flamegraph.pl and speedscope read them, and flushes. Sampling may go on
 * meanwhile. Fails with RW_ERR_SYSTEM. */
rw_status rw_profile_write(const rw_profile *profile, FILE *file, rw_error *error);

/* Has each body that is registered from now on written to `file`, and flushed, as perf reads them
 * from /tmp/perf-PID.map. NULL ends that. The host finds any failure with ferror. For any
 * thread; once it returns, the file that it replaced is no longer used. */
void rw_perf_map_set(rw_runtime *runtime, FILE *file);

RW_END_DECLS

#endif
