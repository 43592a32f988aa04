/* Lets code that was compiled ahead of time call, by symbol, a C function that may collect. Such
 * code cannot set up the registers that rw_exit_stub takes, so it calls a thunk that does. */
#ifndef ROOTWALK_THUNK_H
#define ROOTWALK_THUNK_H

/* Use this at file scope. It defines the function `name`, which calls `function` through
 * rw_exit_stub. `function` must have C linkage and must not be static; under gcc's -flto it needs
 * __attribute__((used)). `stack_words` is how many words of stack arguments `function` takes, and
 * must be written as a number. */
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
