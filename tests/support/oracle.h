/* The oracle gives a second opinion on where a stack's roots are. It is the plainest walk that
 * could work: one frame at a time, from the maps as they were built, with none of the library's
 * index, shapes or steps. It asks the library only for the true address behind a patched one. */
#ifndef TESTS_SUPPORT_ORACLE_H
#define TESTS_SUPPORT_ORACLE_H

#include <rootwalk/rootwalk.h>

/* Takes over the map of the code at `start`. A later body hides an earlier one. */
void oracle_learn(const uint8_t *start, rw_map *map);
void oracle_forget(void);

typedef struct oracle_client {
    void (*frame)(void *context, rw_frame_kind kind);
    void (*root)(void *context, const rw_frame_root *root); /* as for rw_frame_roots */
    void *context;
} oracle_client;

/* The stack must be one that a scan accepts, with no conservative or deoptimised frame. */
void oracle_walk(const rw_stack *stack, const oracle_client *client);

#endif
