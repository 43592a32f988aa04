/* Registers a program of `rwbench startup` from LLVM's section. */
#include "bench/startup/host.h"

rw_status register_code(rw_runtime *runtime, const char *argument, rw_error *error)
{
    (void)argument;
    return rw_llvm_register_program(runtime, NULL, NULL, error);
}
