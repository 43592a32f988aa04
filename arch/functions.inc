/* The assembler macros that begin and end a stub on any processor. Each processor's macros.inc
 * defines `begin`. */

/* Begins a public function. Its symbol is protected, so that a shared object that holds the library
 * calls the function without a PLT. */
.macro function name
    .protected \name
    begin \name
.endm

.macro private_function name
    .hidden \name
    begin \name
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm
