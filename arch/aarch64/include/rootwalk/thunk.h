/* For code compiled ahead of time, which calls the runtime by symbol. */
#ifndef ROOTWALK_THUNK_H
#define ROOTWALK_THUNK_H

/* At file scope: defines the function `name`, which calls `function` through rw_exit_stub.
 * `function` has C linkage and is not static; under gcc's -flto it needs __attribute__((used)).
 * It takes `stack_words` words of stack arguments, which must be written as a number. */
#define RW_EXIT_THUNK(name, function, stack_words)                                                 \
    __asm__(".pushsection .text\n"                                                                 \
            ".p2align 2\n"                                                                         \
            ".globl " #name "\n"                                                                   \
            ".type " #name ", %function\n" #name ":\n"                                             \
            ".cfi_startproc\n"                                                                     \
            "hint #34\n"                                                                           \
            "adrp x9, :got:" #function "\n"                                                        \
            "ldr x9, [x9, :got_lo12:" #function "]\n"                                              \
            "mov x10, " #stack_words "\n"                                                          \
            "adrp x16, :got:rw_exit_stub\n"                                                        \
            "ldr x16, [x16, :got_lo12:rw_exit_stub]\n"                                             \
            "br x16\n"                                                                             \
            ".cfi_endproc\n"                                                                       \
            ".size " #name ", . - " #name "\n"                                                     \
            ".popsection")

#endif
