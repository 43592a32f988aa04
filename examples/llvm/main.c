/* Runs a program that was compiled ahead of time and linked with this file. Its maps come from its
 * own section, or from the map file that the argument names. */
#include "examples/llvm/runtime.h"

int64_t run(void);

int main(int argc, char **argv)
{
    rt_start();
    if (argc > 1)
        rt_check(
            rw_llvm_register_map_file(rt.runtime, (const void *)run, argv[1], NULL, &rt.error));
    else
        rt_check(rw_llvm_register_program(rt.runtime, &rt_options, NULL, &rt.error));
    rt_run((const void *)run);
    return 0;
}
