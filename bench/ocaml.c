#include "bench/ocaml.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void start_program(ocaml_peer *peer, const char *path)
{
    int to[2], from[2];
    if (pipe2(to, O_CLOEXEC) != 0 || pipe2(from, O_CLOEXEC) != 0 || (peer->process = fork()) < 0)
        err(EXIT_FAILURE, "cannot start %s", path);
    if (peer->process == 0) {
        dup2(to[0], STDIN_FILENO);
        dup2(from[1], STDOUT_FILENO);
        execl(path, path, (char *)NULL);
        err(EXIT_FAILURE, "cannot run %s", path);
    }
    close(to[0]);
    close(from[1]);
    /* A peer that has died is then an error with a message. */
    (void)signal(SIGPIPE, SIG_IGN);
    peer->requests = fdopen(to[1], "w");
    peer->replies = fdopen(from[0], "r");
    if (!peer->requests || !peer->replies)
        err(EXIT_FAILURE, "cannot talk to %s", path);
}

/* Each set of functions is a program of its own, so that no other's descriptors are in its table.
 */
bool ocaml_start(ocaml_peer *peer, const tower_shape *shape)
{
    static bool has_warned;
    char *path = path_beside("ocaml/%u-%u-%u/peer", shape->functions, shape->fewest_roots,
                             shape->most_roots);
    bool is_built = access(path, X_OK) == 0;
    if (is_built)
        start_program(peer, path);
    else if (!has_warned)
        warnx("leaving out OCaml, whose peer is not built; `make deps bench-peers` builds it");
    has_warned |= !is_built;
    free(path);
    return is_built;
}

static uint64_t read_reply(const ocaml_peer *peer)
{
    uint64_t number;
    if (fread(&number, sizeof number, 1, peer->replies) != 1)
        errx(EXIT_FAILURE, "the OCaml peer has stopped");
    return number;
}

void ocaml_sample(const ocaml_peer *peer, ocaml_climb climb, series *times)
{
    const tower *like = climb.like;
    (void)fprintf(peer->requests, "%u %zu %u %u %d\n", climb.seed,
                  climb.full_depth ? like->depth : 0, like->shape.young_percent, climb.samples,
                  climb.evicts);
    (void)fflush(peer->requests);
    uint64_t found = read_reply(peer), expected = climb.full_depth ? like->holds.checksum : 0;
    if (found != expected)
        errx(EXIT_FAILURE, "%s: OCaml's frames have checksum %" PRIu64 ", not %" PRIu64,
             like->shape.name, found, expected);
    for (uint32_t i = 0; i < climb.samples; i++)
        series_add(times, (double)read_reply(peer));
}

void ocaml_stop(const ocaml_peer *peer)
{
    (void)fclose(peer->requests);
    (void)fclose(peer->replies);
    waitpid(peer->process, NULL, 0);
}
