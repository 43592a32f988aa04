/* --profile and --perf-map. Each call does nothing without its option. */
#ifndef VM_PROFILE_H
#define VM_PROFILE_H

#include "vm/vm.h"

/* Once there is a runtime, and before it has any code or the process a second thread. */
void start_profile(const struct vm *vm);
/* When every thread has ended. If an error, SIGINT, SIGTERM or SIGHUP ends the process before that,
 * the profile is written then. */
void finish_profile(const struct vm *vm);

/* By each thread, after it attaches and before it detaches. */
void start_sampling(const struct vm *vm);
void stop_sampling(void);

#endif
