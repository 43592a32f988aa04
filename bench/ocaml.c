#include "bench/ocaml.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

/* Each set of functions is a program of its own, so that no other's descriptors are in its table.
 */
bool ocaml_start(peer *ocaml, const tower_shape *shape)
{
    static bool has_warned;
    char *path = path_beside("ocaml/%u-%u-%u/peer", shape->functions, shape->fewest_roots,
                             shape->most_roots);
    bool is_built = peer_start(ocaml, "ocaml", path, NULL);
    if (!is_built && !has_warned)
        warnx("leaving out OCaml, whose peer is not built; `make deps bench-peers` builds it");
    has_warned |= !is_built;
    free(path);
    return is_built;
}

void ocaml_sample(const peer *ocaml, ocaml_climb climb, series *times)
{
    const tower *like = climb.like;
    peer_request request = {climb.seed, climb.full_depth ? (uint32_t)like->depth : 0,
                            like->shape.young_percent, climb.samples, climb.evicts};
    uint64_t found = peer_ask(ocaml, request, times);
    uint64_t expected = climb.full_depth ? like->holds.checksum : 0;
    if (found != expected)
        errx(EXIT_FAILURE, "%s: OCaml's frames have checksum %" PRIu64 ", not %" PRIu64,
             like->shape.name, found, expected);
}
