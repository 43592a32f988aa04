/* Runs a command that may crash, hang or never stop printing. */
#ifndef TESTS_RANDOM_SUPPORT_PROCESS_H
#define TESTS_RANDOM_SUPPORT_PROCESS_H

struct process {
    char *command, *out, *err;
    char failure[48]; /* how it ended, or empty if with status 0 */
};

/* The caller frees the result. */
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

/* Takes over `command`, which is split at spaces. Any thread may call it. */
void run_process(struct process *process, char *command);
void free_process(const struct process *process);

#endif
