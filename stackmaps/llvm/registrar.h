/* Registers a series of maps as one transaction: if any fails, those before it are unregistered. */
#pragma once

#include "base/vector.h"
#include "stackmaps/llvm/input.h"

/* A transaction begins with only `runtime`, and perhaps `bias`, set. */
typedef struct rw_registrar {
    rw_runtime *runtime;
    uintptr_t bias;   /* added to each map's address */
    rw_vector bodies; /* rw_code * */
} rw_registrar;

/* A sink that registers each map that it is given. */
rw_map_sink rw_registrar_sink(rw_registrar *registrar);

/* Ends the transaction. Keeps the bodies if `status` is RW_OK, and otherwise unregisters them.
 * `code` may be NULL. */
rw_status rw_registrar_finish(rw_registrar *registrar, rw_status status, rw_llvm_code **code,
                              rw_error *error);
