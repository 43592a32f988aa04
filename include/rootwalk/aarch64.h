/* AArch64's registers by DWARF number, and what its stubs expect. Calls follow AAPCS64.
 *
 *   rw_enter         leaves the stack's `context` in x28, for code that wants a thread register
 *   rw_exit_stub     x9: the C function; x10: how many words of stack arguments it takes
 *   rw_native_stub   the same
 *   rw_resolve_stub  x9: the rw_resolver; x9 to x17 are lost
 *   rw_poll_stub     nothing; it preserves the flags, x0 to x29 and v0 to v31, but no SVE state
 *
 * A linker's veneer or PLT entry on the way to a stub loses x16 and x17. Return addresses may be
 * signed. Where a step saves a float register, it is the low 64 bits that count.
 *
 * A program or shared object that names a stub must itself be linked with -lrootwalk, which keeps
 * any PLT out of the way. */
#ifndef ROOTWALK_AARCH64_H
#define ROOTWALK_AARCH64_H

enum rw_aarch64_register {
    RW_X0 = 0,   /* RW_X0 + n is xn */
    RW_X29 = 29, /* the frame pointer */
    RW_X30 = 30, /* the link register */
    RW_XSP = 31,
    RW_V0 = 64, /* RW_V0 + n is vn */
};

#endif
