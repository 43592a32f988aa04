/* For code compiled ahead of time, which calls the runtime by symbol. */
#ifndef ROOTWALK_THUNK_H
#define ROOTWALK_THUNK_H

/* At file scope: defines the function `name`, which calls `function` through rw_exit_stub.
 * `function` has C linkage and is not static; under gcc's -flto it needs __attribute__((used)).
 * It takes `stack_words` words of stack arguments, which must be written as a number. */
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
