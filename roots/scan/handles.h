/* Global handles live in blocks that last as long as the runtime, so that a stale one can be read.
 */
#pragma once

#include "roots/stack/root_sink.h"

#include <rootwalk/handle.h>

/* Adds the weak handles, or all the others. */
void rw_handles_list(const rw_runtime *runtime, bool weak, rw_root_sink *sink);
void rw_handles_free(rw_runtime *runtime);
