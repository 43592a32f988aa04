/* x86-64's registers by DWARF number, and how compiled code calls the stubs of
 * <rootwalk/transition.h> and <rootwalk/thread.h>. Calls follow the System V ABI.
 *
 *   rw_enter         puts the stack's `context` in r15, for code that wants a thread register
 *   rw_exit_stub     takes the C function in r11, and its count of stack argument words in r10
 *   rw_native_stub   takes the same as rw_exit_stub
 *   rw_resolve_stub  takes the rw_resolver in r11; clobbers r10, r11, and all but the low 128 bits
 *                    of each vector register
 *   rw_poll_stub     takes nothing; preserves the flags and every general and vector register
 *
 * The stubs accept any multiple of 8 in rsp. When a stub copies stack arguments, it aligns the copy
 * to 64 bytes.
 *
 * A program or shared object that names a stub must itself be linked with -lrootwalk, so that its
 * calls to the stub do not go through a PLT. */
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
