/* These functions check the VM's back end against LLVM's disassembler. A test emits into `code`,
 * says with `expect` how that should read, and ends with assert_listing. */
#ifndef TESTS_VM_JIT_SUPPORT_LISTING_H
#define TESTS_VM_JIT_SUPPORT_LISTING_H

#include "vm/jit/backend.h"

/* Last, since it declares a global `error`. */
#include "tests/support/support.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

extern struct assembler code;

/* A case whose tests each begin with no code. */
TCase *add_listing_case(Suite *suite);

/* Adds instructions, with "; " between them and one space for any run of blanks. */
void expect(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* `options` are for llvm-mc. */
void assert_listing(const char *options);

#endif
