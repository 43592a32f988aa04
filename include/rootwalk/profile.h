/* Output for profilers: folded stacks for flame graphs, and perf's map of JIT code. In both, a byte
 * of a function's name that the reading tool would misread is written as \xNN. The host opens and
 * closes the streams. */
#ifndef ROOTWALK_PROFILE_H
#define ROOTWALK_PROFILE_H

#include <rootwalk/stack.h>
#include <stdio.h>

RW_BEGIN_DECLS

/* Counts samples by call path. A profile copies the functions' names, so code may be unloaded at
 * any time. */
typedef struct rw_profile rw_profile;

enum { RW_PROFILE_DEPTH = 256, RW_MIN_PROFILE_SIZE = 4096 };

/* Makes a profile of `size` bytes, which never grows. Each distinct call path takes about 48 bytes
 * plus the length of its last name. Fails with RW_ERR_USAGE if `size` is below RW_MIN_PROFILE_SIZE,
 * or with RW_ERR_MEMORY. */
rw_status rw_profile_create(const rw_allocator *allocator, size_t size, rw_profile **profile,
                            rw_error *error);

/* Accepts NULL. No signal handler may still be using the profile. */
void rw_profile_destroy(rw_profile *profile);

/* Takes a sample, as rw_sample_take does, and counts it. A fiber's frames are counted on top of
 * those of the stacks that resumed it. Async-signal-safe, and any number of threads may call it at
 * once. It needs about 26 KiB of stack. */
void rw_profile_sample(rw_profile *profile, const rw_stack *stack, const void *ucontext);

/* Writes the counts as folded stacks, which flamegraph.pl and speedscope read, and flushes `file`.
 * Sampling may go on meanwhile. Fails with RW_ERR_SYSTEM. */
rw_status rw_profile_write(const rw_profile *profile, FILE *file, rw_error *error);

/* From now on, each body that is registered is written to `file`, in the form that perf reads from
 * /tmp/perf-PID.map, and the file is flushed. A NULL `file` turns this off. Write errors are not
 * reported: the host finds them with ferror.
 * Any thread may call this. Once it returns, the runtime no longer uses the previous file. */
void rw_perf_map_set(rw_runtime *runtime, FILE *file);

RW_END_DECLS

#endif
