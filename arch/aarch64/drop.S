/* rw_stack_drop jumps to the stack's `drop`, with its caller's stack pointer as one more argument. C
 * cannot get that pointer: gcc and clang mean different addresses by __builtin_dwarf_cfa and
 * __builtin_frame_address. */
#include "arch/aarch64/macros.inc"

begin rw_stack_drop
    mov x3, sp
    ldr x16, [x0, #STACK_DROP]
    br x16
end rw_stack_drop
