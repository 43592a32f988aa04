/* This file spawns a command, drains its pipes, and waits for it. */
#include "tests/support/process.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 32, MAX_OUTPUT = 4 << 20, PATIENCE_SECONDS = 60 };

static void spawn(process *child, char *const *words)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int pipes[2][2];
    for (int i = 0; i < 2; i++) {
        if (pipe2(pipes[i], O_CLOEXEC) != 0)
            err(EXIT_FAILURE, "cannot make a pipe");
        posix_spawn_file_actions_adddup2(&actions, pipes[i][1], STDOUT_FILENO + i);
        child->pipes[i] = pipes[i][0];
    }
    errno = words[0] ? posix_spawnp(&child->id, words[0], &actions, NULL, words, environ) : ENOENT;
    if (errno)
        err(EXIT_FAILURE, "cannot run %s", child->command);
    close(pipes[0][1]);
    close(pipes[1][1]);
    posix_spawn_file_actions_destroy(&actions);
}

void start_process(process *child, process_flags flags, const char *command)
{
    *child = (process){.command = strdup(command), .flags = flags};
    char *line = strdup(command), *rest = NULL;
    if (!child->command || !line)
        err(EXIT_FAILURE, "cannot run %s", command);
    char *words[MAX_WORDS + 1] = {"/bin/sh", "-c", line};
    if (!(flags & BY_SHELL))
        for (size_t i = 0; (words[i] = strtok_r(i ? NULL : line, " ", &rest)); i++)
            if (i == MAX_WORDS)
                errx(EXIT_FAILURE, "more than %d words in: %s", MAX_WORDS, command);
    spawn(child, words);
    free(line);
}

/* Copies both pipes to their ends. Returns false if the process passed a limit before that. */
static bool drain(const process *child, FILE *const copies[static 2])
{
    const bool is_limited = child->flags & MAY_NOT_END;
    struct pollfd ends[] = {{child->pipes[0], POLLIN, 0}, {child->pipes[1], POLLIN, 0}};
    for (size_t total = 0; ends[0].fd >= 0 || ends[1].fd >= 0;) {
        int ready = poll(ends, 2, is_limited ? 1000 * PATIENCE_SECONDS : -1);
        if (ready < 0 && errno != EINTR)
            err(EXIT_FAILURE, "cannot wait for the output of %s", child->command);
        if (ready == 0 || (is_limited && total > MAX_OUTPUT))
            return false;
        for (int i = 0; ready > 0 && i < 2; i++) {
            if (!ends[i].revents)
                continue;
            char bytes[4096];
            ssize_t size = read(ends[i].fd, bytes, sizeof bytes);
            if (size > 0)
                total += fwrite(bytes, 1, (size_t)size, copies[i]);
            else
                ends[i].fd = -1;
        }
    }
    return true;
}

static void await_status(process *child)
{
    int status = 0;
    struct rusage usage;
    if (wait4(child->id, &status, 0, &usage) != child->id)
        err(EXIT_FAILURE, "cannot wait for %s", child->command);
    child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    child->status = child->signal ? 128 + child->signal : WEXITSTATUS(status);
    child->peak_bytes = (size_t)usage.ru_maxrss << 10;
    child->cpu_seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                         (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

void finish_process(process *child)
{
    size_t sizes[2];
    FILE *copies[] = {open_memstream(&child->out, &sizes[0]),
                      open_memstream(&child->err, &sizes[1])};
    if (!copies[0] || !copies[1])
        err(EXIT_FAILURE, "cannot hold the output of %s", child->command);
    bool has_ended = drain(child, copies);
    if (!has_ended)
        kill(child->id, SIGKILL);
    await_status(child);
    for (int i = 0; i < 2; i++) {
        close(child->pipes[i]);
        if (fclose(copies[i]) != 0)
            err(EXIT_FAILURE, "cannot hold the output of %s", child->command);
    }
    if (!has_ended)
        (void)snprintf(child->failure, sizeof child->failure, "did not end");
    else if (child->signal)
        (void)snprintf(child->failure, sizeof child->failure, "died of signal %d", child->signal);
    else if (child->status)
        (void)snprintf(child->failure, sizeof child->failure, "ended with status %d",
                       child->status);
}

void run_process(process *child, process_flags flags, const char *format, ...)
{
    char *command = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&command, format, arguments) < 0)
        err(EXIT_FAILURE, "cannot format %s", format);
    va_end(arguments);
    start_process(child, flags, command);
    free(command);
    finish_process(child);
}

void free_process(const process *child)
{
    free(child->command);
    free(child->out);
    free(child->err);
}
