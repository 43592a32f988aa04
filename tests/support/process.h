/* This is the tests' one way to run a command and collect its output and status. It needs no Check,
 * and any thread may use it. If a command cannot be started, the calling process ends. */
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

typedef enum process_flags {
    SPLIT_AT_SPACES = 0, /* the command is a program and its arguments, with no quoting */
    BY_SHELL = 1 << 0,
    /* The process is killed once it has been silent for a minute, or has printed 4 MiB. */
    MAY_NOT_END = 1 << 1,
} process_flags;

typedef struct process {
    char *command;
    process_flags flags;
    pid_t id;
    int pipes[2]; /* from its stdout and stderr, while it runs */
    /* The rest is set when it has ended. */
    char *out, *err;
    int status;       /* as a shell gives it: the exit status, or 128 + `signal` */
    int signal;       /* that ended it, or 0 */
    char failure[48]; /* how it ended, in words; empty for status 0 */
    double cpu_seconds;
    size_t peak_bytes;
} process;

/* Runs the formatted command to its end. The command inherits stdin and the environment. */
void run_process(process *child, process_flags flags, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The two halves of run_process, for a test that acts while the command runs. */
void start_process(process *child, process_flags flags, const char *command);
void finish_process(process *child);

/* Accepts a process that is all zeros, too. */
void free_process(const process *child);

#endif
