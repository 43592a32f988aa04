/* Linked with --wrap=rw_heap_create, this turns the verifier on in a host that does not. */
#include <rootwalk/gc.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
__typeof__(rw_heap_create) __wrap_rw_heap_create, __real_rw_heap_create;

static rw_heap **verified;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    rw_error report;
    if (rw_heap_explain(*verified, info->si_addr, &report) &&
        write(STDERR_FILENO, report.message, strlen(report.message)) > 0)
        _exit(1);
}

rw_status __wrap_rw_heap_create(rw_runtime *runtime, const rw_heap_options *options, rw_heap **heap,
                                rw_error *error)
{
    rw_heap_options chosen = *options;
    chosen.verify = true;
    verified = heap;
    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)};
    sigaction(SIGSEGV, &action, NULL);
    return __real_rw_heap_create(runtime, &chosen, heap, error);
}
