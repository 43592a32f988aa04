/* Preloaded, it ends a process whose SIGPROF handler allocates or locks. Unlike the linker's
 * --wrap, that also catches the calls that libgcc and the C library make on the handler's behalf.
 * At exit it prints guarded_signals=N, so that a test can tell that it was there. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static __thread volatile bool is_handling __attribute__((tls_model("initial-exec")));
static void (*handler)(int signal, siginfo_t *info, void *context);
static atomic_ulong signals;

static void *find_real(void *_Atomic *real, const char *name)
{
    if (is_handling) {
        is_handling = false;
        dprintf(STDERR_FILENO, "the profiling signal's handler called %s\n", name);
        _exit(EXIT_FAILURE);
    }
    if (!*real)
        *real = dlsym(RTLD_NEXT, name);
    return *real;
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
#define FORBID(type, name, parameters, arguments)                                                  \
    type name parameters;                                                                          \
    type name parameters                                                                           \
    {                                                                                              \
        static void *_Atomic real;                                                                 \
        return ((__typeof__(&name))find_real(&real, #name))arguments;                              \
    }
FORBID(void *, malloc, (size_t size), (size))
FORBID(void *, calloc, (size_t count, size_t size), (count, size))
FORBID(void *, realloc, (void *memory, size_t size), (memory, size))
FORBID(void, free, (void *memory), (memory))
/* rwvm's runtime gets its memory from these two. */
FORBID(void *, mallocx, (size_t size, int flags), (size, flags))
FORBID(void, sdallocx, (void *memory, size_t size, int flags), (memory, size, flags))
FORBID(int, pthread_mutex_lock, (pthread_mutex_t * lock), (lock))
FORBID(int, pthread_rwlock_rdlock, (pthread_rwlock_t * lock), (lock))
FORBID(int, pthread_rwlock_wrlock, (pthread_rwlock_t * lock), (lock))
/* It takes the loader's lock. */
FORBID(int, dl_iterate_phdr, (int (*each)(struct dl_phdr_info *, size_t, void *), void *context),
       (each, context))

static void guard(int signal, siginfo_t *info, void *context)
{
    is_handling = true;
    handler(signal, info, context);
    is_handling = false;
    signals++;
}

int sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    static void *_Atomic real;
    struct sigaction guarded;
    if (signal == SIGPROF && action) {
        handler = action->sa_sigaction;
        guarded = *action;
        guarded.sa_sigaction = guard;
        action = &guarded;
    }
    return ((__typeof__(&sigaction))find_real(&real, "sigaction"))(signal, action, old);
}
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */

__attribute__((destructor)) static void report(void)
{
    dprintf(STDERR_FILENO, "guarded_signals=%lu\n", atomic_load(&signals));
}
