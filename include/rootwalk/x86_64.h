/* x86-64's registers by DWARF number, and what its stubs expect. Calls follow the System V ABI.
 *
 *   rw_enter         leaves the stack's `context` in r15, for code that wants a thread register
 *   rw_exit_stub     r11: the C function; r10: how many words of stack arguments it takes
 *   rw_native_stub   the same
 *   rw_resolve_stub  r11: the rw_resolver; r10, r11 and all but 128 bits of a vector are lost
 *   rw_poll_stub     nothing; it preserves the flags and every general and vector register
 *
 * The stubs accept any multiple of 8 in rsp. They align their copies of stack arguments to 64.
 *
 * A program or shared object that names a stub must itself be linked with -lrootwalk, which keeps
 * any PLT out of the way. */
#ifndef ROOTWALK_X86_64_H
#define ROOTWALK_X86_64_H

enum rw_x86_64_register {
    RW_RAX,
    RW_RDX,
    RW_RCX,
    RW_RBX,
    RW_RSI,
    RW_RDI,
    RW_RBP,
    RW_RSP,
    RW_R8,
    RW_R9,
    RW_R10,
    RW_R11,
    RW_R12,
    RW_R13,
    RW_R14,
    RW_R15,
    RW_XMM0 = 17, /* RW_XMM0 + n is xmmn */
};

#endif
