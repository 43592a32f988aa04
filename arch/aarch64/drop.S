/* Gives rw_stack_drop its caller's stack pointer as one more argument. C cannot: gcc and clang mean
 * different addresses by __builtin_dwarf_cfa and __builtin_frame_address. */
#include "arch/aarch64/macros.inc"

begin rw_stack_drop
    mov x3, sp
    b rw_stack_drop_from
end rw_stack_drop
