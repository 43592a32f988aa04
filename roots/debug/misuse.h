/* The verifier's checks for calls that a host has left out. */
#pragma once

#include <rootwalk/stack.h>

/* Fails with RW_ERR_USAGE if the stack shows that the host has left out a call. */
rw_status rw_verify_usage(const rw_stack *stack, rw_error *error);
