#include "bench/peer.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

bool peer_start(peer *started, const char *name, const char *path, const char *argument)
{
    if (access(path, X_OK) != 0)
        return false;
    int to[2], from[2];
    if (pipe2(to, O_CLOEXEC) != 0 || pipe2(from, O_CLOEXEC) != 0 || (started->process = fork()) < 0)
        err(EXIT_FAILURE, "cannot start %s", path);
    if (started->process == 0) {
        dup2(to[0], STDIN_FILENO);
        dup2(from[1], STDOUT_FILENO);
        execl(path, path, argument, (char *)NULL);
        err(EXIT_FAILURE, "cannot run %s", path);
    }
    close(to[0]);
    close(from[1]);
    /* A peer that has died is then an error with a message. */
    (void)signal(SIGPIPE, SIG_IGN);
    started->name = name;
    started->requests = fdopen(to[1], "w");
    started->replies = fdopen(from[0], "r");
    if (!started->requests || !started->replies)
        err(EXIT_FAILURE, "cannot talk to %s", path);
    return true;
}

static uint64_t read_reply(const peer *asked)
{
    uint64_t number;
    if (fread(&number, sizeof number, 1, asked->replies) != 1)
        errx(EXIT_FAILURE, "the peer '%s' has stopped", asked->name);
    return number;
}

uint64_t peer_ask(const peer *asked, peer_request request, series *times)
{
    (void)fprintf(asked->requests, "%u %u %u %u %d\n", request.seed, request.depth,
                  request.young_percent, request.samples, request.evicts);
    (void)fflush(asked->requests);
    uint64_t checksum = read_reply(asked);
    for (uint32_t i = 0; i < request.samples; i++)
        series_add(times, (double)read_reply(asked));
    return checksum;
}

void peer_stop(const peer *stopped)
{
    (void)fclose(stopped->requests);
    (void)fclose(stopped->replies);
    waitpid(stopped->process, NULL, 0);
}
