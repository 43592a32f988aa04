/* The blocks in which a runtime keeps its global handles. */
#pragma once

#include <rootwalk/handle.h>

typedef struct rw_handle_block rw_handle_block;

/* Zeros make an empty pool. The runtime's lock guards it. */
typedef struct rw_handle_pool {
    rw_handle_block *newest; /* of all the blocks */
    rw_handle_block *empty;
    /* The blocks that are partly in use, by whether they are tracked, and by kind. */
    rw_handle_block *open[2][RW_HANDLE_WEAK + 1];
} rw_handle_pool;

/* Frees the blocks. Call it after rw_globals_free. */
void rw_handles_free(rw_runtime *runtime);
