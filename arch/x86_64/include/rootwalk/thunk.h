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
            ".globl " #name "\n"                                                                   \
            ".type " #name ", @function\n" #name ":\n"                                             \
            ".cfi_startproc\n"                                                                     \
            "endbr64\n"                                                                            \
            "mov " #function "@GOTPCREL(%rip), %r11\n"                                             \
            "mov $" #stack_words ", %r10d\n"                                                       \
            "jmp *rw_exit_stub@GOTPCREL(%rip)\n"                                                   \
            ".cfi_endproc\n"                                                                       \
            ".size " #name ", . - " #name "\n"                                                     \
            ".popsection")

#endif
