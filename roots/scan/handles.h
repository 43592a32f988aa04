/* Global handles, as the scan and the runtime need them. */
#pragma once

#include "roots/stack/root_sink.h"

#include <rootwalk/handle.h>

/* Lists the weak handles if `weak` is set, and otherwise the strong and pinned ones. */
void rw_handles_list(const rw_runtime *runtime, bool weak, rw_root_sink *sink);
void rw_handles_free(rw_runtime *runtime);
