/* The entry, exit, resolve and poll stubs. <rootwalk/aarch64.h> has their conventions.
 *
 * The three that leave compiled code share a frame, and keep the record's address in x19:
 *
 *     stack arguments     <- record.sp
 *     whole vector registers (resolve and poll)
 *     rw_exit_record      <- x19; its x29 and x30 are the stub's frame record and return slot
 *     the copy of the stack arguments (exit)
 *
 * The stubs do not sign their own return addresses. */
#include "arch/offsets.h"

#define CALLEE_SAVED 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
#define CALLEE_SAVED_FLOATS 8, 9, 10, 11, 12, 13, 14, 15
#define ARGUMENTS 0, 1, 2, 3, 4, 5, 6, 7
#define INDIRECT_RESULT 8
#define TEMPORARIES 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
#define HIGH_FLOATS 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
#define CALLEE_SAVED_MASK 0x0000ff003ff80000
#define RESOLVE_MASK 0x0000ffff3ff801ff
#define POLL_MASK 0xffffffff3fffffff

.macro function name
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
    hint #38 /* bti jc */
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* Leaves the address of rw_running_stack in `to`. */
.macro running_stack_address to, scratch
    mrs \to, tpidr_el0
    adrp \scratch, :gottprel:rw_running_stack
    ldr \scratch, [\scratch, :gottprel_lo12:rw_running_stack]
    add \to, \to, \scratch
.endm

.macro save prefix, offset, numbers:vararg
    .irp n, \numbers
    str \prefix\n, [sp, \offset + 8 * \n]
    .cfi_rel_offset \prefix\n, \offset + 8 * \n
    .endr
.endm

.macro reload prefix, offset, numbers:vararg
    .irp n, \numbers
    ldr \prefix\n, [sp, \offset + 8 * \n]
    .cfi_restore \prefix\n
    .endr
.endm

.macro open_frame size
    sub sp, sp, \size
    .cfi_adjust_cfa_offset \size
    save x, RECORD_GENERALS, CALLEE_SAVED
    save d, RECORD_FLOATS, CALLEE_SAVED_FLOATS
.endm

.macro close_frame size
    reload x, RECORD_GENERALS, CALLEE_SAVED
    add sp, sp, \size
    .cfi_adjust_cfa_offset -\size
.endm

/* With a record at sp and its registers saved: fills in the rest and pushes it. Leaves the record
 * in x19 and the stack in x20. */
.macro push_record kind, mask, frame
    mov x19, sp
    .cfi_def_cfa_register x19
    add x29, x19, RECORD_GENERALS + 8 * 29
    mov w20, \kind
    str w20, [x19, RECORD_KIND]
    ldr x20, =\mask
    str x20, [x19, RECORD_SAVED]
    add x20, x19, RECORD_GENERALS + 8 * 30
    str x20, [x19, RECORD_RETURN_SLOT]
    add x20, x19, \frame
    str x20, [x19, RECORD_SP]
    running_stack_address x20, x21
    ldr x20, [x20]
    ldr x21, [x20, STACK_TOP]
    str x21, [x19, RECORD_OLDER]
    str x19, [x20, STACK_TOP]
.endm

/* Leaves the record at sp. */
.macro pop_record
    running_stack_address x20, x21
    ldr x20, [x20]
    ldr x21, [x19, RECORD_OLDER]
    str x21, [x20, STACK_TOP]
    mov sp, x19
    .cfi_def_cfa_register sp
.endm

/* Pushes `count` words from `from`, keeping sp aligned. Zeroes `count`. */
.macro push_arguments from, count, scratch
    cbz \count, 2f
    add \scratch, \count, 1
    bic \scratch, \scratch, 1
    sub sp, sp, \scratch, lsl 3
1:  sub \count, \count, 1
    ldr \scratch, [\from, \count, lsl 3]
    str \scratch, [sp, \count, lsl 3]
    cbnz \count, 1b
2:
.endm

    .text

/* Compiled code may clobber any callee-saved register, x29 included, so the way back to this frame
 * is through the record chain. Unwinders go by x29, and need code that preserves it. */
    .set .Lentry_result, ENTRY_SIZE
    .set .Lentry_running, ENTRY_SIZE + 8
    .set .Lentry_floats, 48 - 8 * 8
    .set .Lentry_generals, 112 - 8 * 19
    .set .Lentry_frame, 208
function rw_arch_enter
    sub sp, sp, .Lentry_frame
    .cfi_adjust_cfa_offset .Lentry_frame
    save x, .Lentry_generals, CALLEE_SAVED
    save d, .Lentry_floats, CALLEE_SAVED_FLOATS
    mov x19, sp
    add x29, sp, .Lentry_frame - 16
    .cfi_def_cfa x29, 16
    str x3, [x19, .Lentry_result]
    mov x16, x1
    mov x9, x2

    ldp x10, x11, [x9, CALL_STACKED]
    push_arguments x10, x11, x12

    mov w10, KIND_ENTRY
    str w10, [x19, RECORD_KIND]
    mov x10, sp
    str x10, [x19, RECORD_SP]
    ldr x10, [x0, STACK_TOP]
    str x10, [x19, RECORD_OLDER]
    str x19, [x0, STACK_TOP]
    running_stack_address x10, x11
    ldr x11, [x10]
    str x11, [x19, .Lentry_running]
    str x0, [x10]
    ldr x28, [x0, STACK_CONTEXT]

    .irp n, ARGUMENTS
    ldr x\n, [x9, CALL_INTEGERS + 8 * \n]
    ldr d\n, [x9, CALL_FLOATS + 8 * \n]
    .endr
    blr x16

    running_stack_address x10, x11
    ldr x9, [x10]
    ldr x11, [x9, STACK_TOP]
    mov sp, x11
    .cfi_def_cfa sp, .Lentry_frame
    ldr x11, [sp, RECORD_OLDER]
    str x11, [x9, STACK_TOP]
    ldr x11, [sp, .Lentry_running]
    str x11, [x10]
    ldr x11, [sp, .Lentry_result]
    stp x0, x1, [x11, RESULT_INTEGERS]
    stp d0, d1, [x11, RESULT_FLOATS]
    reload d, .Lentry_floats, CALLEE_SAVED_FLOATS
    reload x, .Lentry_generals, CALLEE_SAVED
    add sp, sp, .Lentry_frame
    .cfi_adjust_cfa_offset -.Lentry_frame
    ret
end rw_arch_enter

    .set .Lexit_frame, RECORD_FLOATS + 16 * 8
function rw_exit_stub
    open_frame .Lexit_frame
    push_record KIND_EXIT, CALLEE_SAVED_MASK, .Lexit_frame
    ldr x20, [x19, RECORD_SP]
    push_arguments x20, x10, x21
    blr x9
    pop_record
    reload d, RECORD_FLOATS, CALLEE_SAVED_FLOATS
    close_frame .Lexit_frame
    ret
end rw_exit_stub

/* The record has the low half of each float argument, which the resolver may change. */
    .set .Lresolve_vectors, RECORD_FLOATS + 16 * 8
    .set .Lresolve_frame, .Lresolve_vectors + 8 * 16
function rw_resolve_stub
    open_frame .Lresolve_frame
    save x, RECORD_GENERALS, ARGUMENTS, INDIRECT_RESULT
    .irp n, ARGUMENTS
    str d\n, [sp, RECORD_FLOATS + 8 * \n]
    str q\n, [sp, .Lresolve_vectors + 16 * \n]
    .endr
    add x10, x9, RESOLVER_SIGNATURE
    str x10, [sp, RECORD_SIGNATURE]
    push_record KIND_RESOLVE, RESOLVE_MASK, .Lresolve_frame
    mov x0, x9
    mov x1, x19
    ldr x9, [x9, RESOLVER_RESOLVE]
    blr x9
    mov x16, x0
    pop_record
    .irp n, ARGUMENTS
    ldr q\n, [sp, .Lresolve_vectors + 16 * \n]
    ldr x9, [sp, RECORD_FLOATS + 8 * \n]
    mov v\n\().d[0], x9
    .endr
    reload x, RECORD_GENERALS, ARGUMENTS, INDIRECT_RESULT
    reload d, RECORD_FLOATS, CALLEE_SAVED_FLOATS
    close_frame .Lresolve_frame
    br x16
end rw_resolve_stub

function rw_arch_return
    ret
end rw_arch_return

/* The floats in this record are for reading: the registers come back from the whole vectors. */
    .set .Lpoll_vectors, RECORD_FLOATS + 32 * 8
    .set .Lpoll_frame, .Lpoll_vectors + 32 * 16
function rw_poll_stub
    open_frame .Lpoll_frame
    save x, RECORD_GENERALS, ARGUMENTS, INDIRECT_RESULT, TEMPORARIES
    .irp n, ARGUMENTS, CALLEE_SAVED_FLOATS, HIGH_FLOATS
    str d\n, [sp, RECORD_FLOATS + 8 * \n]
    str q\n, [sp, .Lpoll_vectors + 16 * \n]
    .endr
    push_record KIND_POLL, POLL_MASK, .Lpoll_frame
    mrs x22, nzcv
    mrs x23, fpsr
    mov x0, x20
    mov x1, x19
    ldr x9, [x20, STACK_POLL]
    blr x9
    msr fpsr, x23
    msr nzcv, x22
    pop_record
    .irp n, ARGUMENTS, CALLEE_SAVED_FLOATS, HIGH_FLOATS
    ldr q\n, [sp, .Lpoll_vectors + 16 * \n]
    .endr
    reload x, RECORD_GENERALS, ARGUMENTS, INDIRECT_RESULT, TEMPORARIES
    close_frame .Lpoll_frame
    ret
end rw_poll_stub

    .section .note.GNU-stack, "", %progbits
