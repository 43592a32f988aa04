/* What keeps prepared rewrites true when code goes away before they are committed. */
#pragma once

#include <rootwalk/code.h>

/* With the runtime's lock, before the body is unregistered: frames that were to move there stay. */
void rw_rewrites_forget_code(rw_runtime *runtime, const rw_code *code);
