#include "tests/vm/random/support/process.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 32, MAX_OUTPUT = 4 << 20, PATIENCE_SECONDS = 60 };

char *format(const char *pattern, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, pattern);
    if (vasprintf(&text, pattern, arguments) < 0)
        err(EXIT_FAILURE, "cannot format %s", pattern);
    va_end(arguments);
    return text;
}

/* Gives the ends from which to read its stdout and stderr. */
static pid_t spawn(const char *command, struct pollfd ends[static 2])
{
    char *line = format("%s", command), *rest = NULL, *words[MAX_WORDS + 1] = {0};
    for (size_t i = 0; (words[i] = strtok_r(i ? NULL : line, " ", &rest)); i++)
        if (i == MAX_WORDS)
            errx(EXIT_FAILURE, "more than %d words in: %s", MAX_WORDS, command);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int pipes[2][2];
    for (int i = 0; i < 2; i++) {
        if (pipe2(pipes[i], O_CLOEXEC) != 0)
            err(EXIT_FAILURE, "cannot make a pipe");
        posix_spawn_file_actions_adddup2(&actions, pipes[i][1], STDOUT_FILENO + i);
        ends[i] = (struct pollfd){.fd = pipes[i][0], .events = POLLIN};
    }
    pid_t child = 0;
    errno = words[0] ? posix_spawnp(&child, words[0], &actions, NULL, words, environ) : ENOENT;
    if (errno)
        err(EXIT_FAILURE, "cannot run %s", command);
    close(pipes[0][1]);
    close(pipes[1][1]);
    posix_spawn_file_actions_destroy(&actions);
    free(line);
    return child;
}

/* Returns whether both ended, in time and within bounds. */
static bool drain(struct pollfd ends[static 2], FILE *const copies[static 2])
{
    for (size_t total = 0; ends[0].fd >= 0 || ends[1].fd >= 0;) {
        if (total > MAX_OUTPUT || poll(ends, 2, 1000 * PATIENCE_SECONDS) <= 0)
            return false;
        for (int i = 0; i < 2; i++) {
            if (!ends[i].revents)
                continue;
            char bytes[4096];
            ssize_t size = read(ends[i].fd, bytes, sizeof bytes);
            if (size > 0) {
                total += fwrite(bytes, 1, (size_t)size, copies[i]);
            } else {
                close(ends[i].fd);
                ends[i].fd = -1;
            }
        }
    }
    return true;
}

void run_process(struct process *process, char *command)
{
    *process = (struct process){.command = command};
    size_t sizes[2];
    FILE *copies[] = {open_memstream(&process->out, &sizes[0]),
                      open_memstream(&process->err, &sizes[1])};
    if (!copies[0] || !copies[1])
        err(EXIT_FAILURE, "cannot hold the output of %s", command);
    struct pollfd ends[2];
    pid_t child = spawn(command, ends);
    bool has_ended = drain(ends, copies);
    if (!has_ended)
        kill(child, SIGKILL);
    int status = 0;
    if (waitpid(child, &status, 0) != child)
        err(EXIT_FAILURE, "cannot wait for %s", command);
    for (int i = 0; i < 2; i++) {
        if (ends[i].fd >= 0)
            close(ends[i].fd);
        if (fclose(copies[i]) != 0)
            err(EXIT_FAILURE, "cannot hold the output of %s", command);
    }
    char *failure = process->failure;
    if (!has_ended)
        (void)snprintf(failure, sizeof process->failure, "did not end");
    else if (WIFSIGNALED(status))
        (void)snprintf(failure, sizeof process->failure, "died of signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status))
        (void)snprintf(failure, sizeof process->failure, "ended with status %d",
                       WEXITSTATUS(status));
}

void free_process(const struct process *process)
{
    free(process->command);
    free(process->out);
    free(process->err);
}
