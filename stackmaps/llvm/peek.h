/* Reads this process's memory at addresses that may not be mapped or readable. The bytes pass
 * through a pipe, so that the kernel reports a bad address instead of raising a signal. */
#pragma once

#include "base/bytes.h"

/* A page is a whole number of blocks, so a block is readable throughout or not at all. */
enum { RW_PEEK_BLOCK = 2048 };

/* It begins as zeros, and opens its pipe when it is first used. */
typedef struct rw_peeker {
    bool is_open;
    int failure; /* the errno of a pipe that could not be opened, or 0 */
    int ends[2];
    uint8_t block[RW_PEEK_BLOCK];
} rw_peeker;

/* The bytes from `address` to the end of its block, which last until the next call; or none. The
 * context is an rw_peeker, so that this can serve as the `fetch` of an rw_machine_code. */
rw_bytes rw_fetch_memory(void *context, uint64_t address);

void rw_peeker_close(rw_peeker *peeker);
