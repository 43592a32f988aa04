/* Switching between stacks. A parked stack's top is an exit stub's record, so to switch is to begin
 * an exit on one stack and end it on another. */
#include "arch/x86_64/macros.inc"

#ifdef HOSTS_COPY
/* Both halves of a switch must agree on the frame, so a host's copy only jumps to the library's. */
function rw_yield_stub
    jmp *rw_yield_in_library@GOTPCREL(%rip)
end rw_yield_stub
#else
function rw_yield_stub
    .globl rw_yield_in_library
    .type rw_yield_in_library, %function
    .set rw_yield_in_library, rw_yield_stub
    mov %rdi, %rsi
    running_stack %rdi
    mov STACK_RESUMER(%rdi), %rdi
    jmp .Lrw_arch_switch
end rw_yield_stub

private_function rw_arch_switch
    open_exit
.Lresume:
    mov rw_running_stack@gottpoff(%rip), %rax
    mov %rdi, %fs:(%rax)
    .globl rw_arch_switching, rw_arch_switched
    .hidden rw_arch_switching, rw_arch_switched
rw_arch_switching:
    mov STACK_TOP(%rdi), %rbx
    mov %rbx, %rsp
rw_arch_switched:
    mov %rsi, %rax
    close_exit
end rw_arch_switch

/* Unwinders look one byte before a return address, so the entry is not the first byte. */
private_function rw_arch_fiber_bottom
    .cfi_undefined %rip
    .globl rw_arch_start_fiber
    .hidden rw_arch_start_fiber
rw_arch_start_fiber:
    running_stack %r15
    mov STACK_CONTEXT(%r15), %r15
    mov %rax, %rdi
    mov %r13, %r11
    xor %r10d, %r10d
    call *%r12
    mov %rax, %rsi
    running_stack %rdi
    movq $0, STACK_TOP(%rdi)
    mov STACK_RESUMER(%rdi), %rdi
    jmp .Lresume
end rw_arch_fiber_bottom
#endif
