/* AArch64's registers by DWARF number, and how compiled code calls the stubs of
 * <rootwalk/transition.h> and <rootwalk/thread.h>. Calls follow AAPCS64.
 *
 *   rw_enter         puts the stack's `context` in x28, for code that wants a thread register
 *   rw_exit_stub     takes the C function in x9, and its count of stack argument words in x10
 *   rw_native_stub   takes the same as rw_exit_stub
 *   rw_resolve_stub  takes the rw_resolver in x9; clobbers x9 to x17
 *   rw_poll_stub     takes nothing; preserves the flags, x0 to x29 and v0 to v31, but no SVE state
 *
 * A linker's veneer or PLT entry on the way to a stub clobbers x16 and x17. Return addresses may be
 * signed. Where an rw_step lists a saved float register, the save is of its low 64 bits.
 *
 * A program or shared object that names a stub must itself be linked with -lrootwalk, so that its
 * calls to the stub do not go through a PLT. */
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
