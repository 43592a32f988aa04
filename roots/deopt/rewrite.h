/* What keeps prepared rewrites true, when frames or code go away before they are committed. */
#pragma once

#include <rootwalk/code.h>
#include <rootwalk/rewrite.h>

/* The frames at or below `sp` are gone. With UINTPTR_MAX, the stack itself may go next. */
void rw_rewrites_forget_frames(rw_stack *stack, uintptr_t sp);

/* The stack has moved. */
void rw_rewrites_move(rw_stack *stack, uintptr_t distance);

/* With the runtime's lock, before the body is unregistered: frames that were to move there stay. */
void rw_rewrites_forget_code(rw_runtime *runtime, const rw_code *code);

/* Calls `each` for the body that each frame of the stack is to move to. */
void rw_rewrites_list_code(const rw_stack *stack, void (*each)(void *context, const rw_code *code),
                           void *context);
