/* Registers a program of `rwbench startup` from the map file that its argument names. */
#include "bench/startup/host.h"

rw_status register_code(rw_runtime *runtime, const char *argument, rw_error *error)
{
    if (!argument)
        return rw_fail(error, RW_ERR_USAGE, "give the path of the map file");
    return rw_llvm_register_map_file(runtime, script, argument, NULL, error);
}
