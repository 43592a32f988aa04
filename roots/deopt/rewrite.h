/* Keeps prepared rewrites valid when code is unregistered before they are committed. */
#pragma once

#include <rootwalk/code.h>

/* Cancels the moves of frames to this body. Call it with the runtime's lock, before the body is
 * unregistered. */
void rw_rewrites_forget_code(rw_runtime *runtime, const rw_code *code);
