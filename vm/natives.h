/* What the interpreter and compiled code both leave to C, so that all tiers behave alike. */
#ifndef VM_NATIVES_H
#define VM_NATIVES_H

#include "vm/program.h"

/* An `any` is null, a reference, or an odd word that holds an integer of 63 bits.
 * Other integers, floats and booleans are boxed. */
enum { SMALL_INTEGER_TAG = 1 };

native native_box;      /* a, of at->type, as an `any` */
native native_cast;     /* a, an `any` or a record, as at->type */
native native_is;       /* whether a is an at->type, and not null */
native native_to_float; /* a */
native native_to_int;   /* a, rounded towards zero */
native native_join;     /* the strings a and b */
native native_print;    /* a, of at->type */
native native_end_line;
native native_arg; /* the program's argument a, or else b */
native native_clock;
native native_sleep; /* for a seconds */
native native_new;   /* an at->type, of length a if it is an array */

native native_start_thread; /* a, a new object, which it returns */
native native_start_fiber;  /* the same */
native native_join_thread;  /* a */
native native_resume;       /* a; returns what that yields, or null when it finishes */
native native_yield;        /* a, an `any` */
native native_lock;         /* a */
native native_unlock;       /* a */
native native_sort;         /* the integers a, in the order of at->callee(b, left, right) */

native native_throw;    /* a, an `any` */
native native_catch;    /* returns what was thrown */
native native_redefine; /* at->callee, as the function whose index is a */
native native_trap;     /* stops for the debugger; at an OP_STATEMENT, only if that wants to */

_Noreturn native fail_null;
_Noreturn native fail_division;
_Noreturn native fail_index;  /* a is not below the length b */
_Noreturn native fail_length; /* a */

const struct type *dynamic_type(const struct task *task, rw_word any);
rw_word *allocate(struct task *task, const struct type *type, rw_word length,
                  struct position where);

#endif
