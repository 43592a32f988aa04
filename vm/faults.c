/* With --verify, a use of a stale pointer names the map that left it out. */
#include "vm/inspect.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const rw_heap *verified;
static struct sigaction usual;

static void put(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        _exit(EXIT_FAILURE);
}

/* Any other fault comes again on return, and is then dealt with as usual. */
static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    rw_error report;
    bool was_sent = info->si_code <= 0;
    if (!was_sent && rw_heap_explain(verified, info->si_addr, &report)) {
        put("rwvm: ");
        put(report.message);
        put("\n");
        _exit(EXIT_FAILURE);
    }
    stop_explaining_faults();
    if (was_sent)
        (void)raise(number);
}

void explain_faults(const rw_heap *heap)
{
    verified = heap;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
              &usual);
}

void stop_explaining_faults(void)
{
    sigaction(SIGSEGV, &usual, NULL);
}
