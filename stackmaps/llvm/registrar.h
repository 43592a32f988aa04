/* Registers a series of maps, and takes them all back if any step fails. */
#pragma once

#include "stackmaps/llvm/import.h"

/* It begins with only `runtime` set. */
typedef struct rw_registrar {
    rw_runtime *runtime;
    uintptr_t bias;   /* added to each map's address */
    rw_vector bodies; /* rw_code * */
} rw_registrar;

rw_map_sink rw_registrar_sink(rw_registrar *registrar);

/* Keeps the bodies if `status` is RW_OK, and else unregisters them. `code` may be NULL. */
rw_status rw_registrar_finish(rw_registrar *registrar, rw_status status, rw_llvm_code **code,
                              rw_error *error);
