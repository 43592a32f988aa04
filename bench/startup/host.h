/* The parts of a program of `rwbench startup`, besides its compiled functions and host.c. */
#ifndef BENCH_STARTUP_HOST_H
#define BENCH_STARTUP_HOST_H

#include <rootwalk/llvm.h>

/* The generator defines these. The script is laid out as in bench/compiled/serve.h. */
extern const uint64_t script[], script_frames, script_checksum;

/* section.c or map_file.c defines this. `argument` is the program's, and may be NULL. */
rw_status register_code(rw_runtime *runtime, const char *argument, rw_error *error);

#endif
