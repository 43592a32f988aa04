/* The process's number, and forks. Every lock of the libraries asks for the number, to learn of a
 * fork, so each thread caches it. */
#include "os/os.h"

#include <unistd.h>

static __thread pid_t process __attribute__((tls_model("initial-exec")));

static void refresh(void)
{
    process = getpid();
}

/* Not inlined, for the reason that arch/running.h gives. */
__attribute__((noinline)) int64_t rw_os_process(void)
{
    if (!process)
        refresh();
    return process;
}

int64_t rw_os_fork(void)
{
    return fork();
}

/* A child runs its handlers in the order of their registration. */
void rw_os_at_fork(void (*in_child)(void))
{
    pthread_atfork(NULL, NULL, refresh);
    pthread_atfork(NULL, NULL, in_child);
}
