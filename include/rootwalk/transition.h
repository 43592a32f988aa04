/* Crossing between C and compiled code. Every compiled run begins with an entry record, and is
 * under an exit record whenever it is walked. The stubs here push both; a host with stubs of its
 * own fills in the same records. The registers that each stub takes are in <rootwalk/x86_64.h>
 * and <rootwalk/aarch64.h>. */
#ifndef ROOTWALK_TRANSITION_H
#define ROOTWALK_TRANSITION_H

#include <rootwalk/map.h>
#include <rootwalk/stack.h>

RW_BEGIN_DECLS

/* The arguments of a call in the platform's C convention; a receiver comes first. Each takes one
 * word, with a float or a narrow reference in its low bits. */
typedef struct rw_signature {
    const rw_type *types;
    uint32_t count;
} rw_signature;

/* How many arguments have gone to each kind of place so far. Begins as zeros. */
typedef struct rw_placer {
    uint32_t integers, floats, stacked;
} rw_placer;

/* Where the next argument goes: a register, or a slot given from the callee's RW_FRAME_BASE. */
rw_location rw_place_argument(rw_placer *placer, rw_type type);

/* The result registers, as bits. A single result is integers[0] or floats[0]. */
typedef struct rw_result {
    rw_word integers[2];
    rw_word floats[2];
} rw_result;

/* A record's registers are the general ones by DWARF number, then the low words of the floats. */
enum { RW_RECORD_FIRST_FLOAT = 32, RW_RECORD_REGISTER_COUNT = 64 };

/* The stub that pushes it also keeps its C caller's callee-saved registers. */
typedef struct rw_entry_record {
    rw_record record;
    rw_word sp; /* the stack pointer at the call: the frame base of the run's oldest frame */
    rw_word argument_size; /* bytes of stack arguments there; no map may name a slot beyond */
} rw_entry_record;

/* For RW_FRAME_EXIT, RW_FRAME_RESOLVE and RW_FRAME_POLL. The record before it is an entry. */
typedef struct rw_exit_record {
    rw_record record;
    rw_word sp;                    /* the compiled caller's, before the call */
    rw_word *return_slot;          /* holds the address at which that caller goes on */
    const rw_signature *signature; /* RW_FRAME_RESOLVE only */
    /* Bit i is set if registers[i] is valid; a stub needs no room beyond the last. It saves at
     * least the callee-saved registers, and reloads from here, since a collection updates them. */
    uint64_t saved;
    rw_word registers[RW_RECORD_REGISTER_COUNT];
} rw_exit_record;

/* Calls compiled code on `stack`, which this thread must be running on. A NULL signature means no
 * arguments. The arguments are copied, and the copies belong to the callee.
 * They take a word of the machine stack each, twice; there is no other limit. The signature is read
 * only before the code runs. A C++ exception or longjmp may pass through as rw_stack_drop says, if
 * the compiled frames can be unwound. */
rw_result rw_enter(rw_stack *stack, const void *start, const rw_signature *signature,
                   const rw_word *arguments);

/* Compiled code calls C functions that may collect through this stub. The function gets its
 * arguments as usual; references among them are its to put in a scope.
 * The record goes on rw_running_stack. As after any C call, only the callee-saved registers and the
 * results survive. A result is no root until a safepoint names it. */
void rw_exit_stub(void);

/* Compiled code calls or jumps to this stub in place of a callee that has no frame yet: one that
 * is not bound, not compiled, or has failed the stack check before its prologue. */
void rw_resolve_stub(void);

/* Embed it in whatever stands for the callee or the call site. */
typedef struct rw_resolver {
    /* May collect: the arguments are roots. Returns the code to jump to with those arguments, or
     * the value of rw_resolve_return. */
    const void *(*resolve)(struct rw_resolver *resolver, rw_exit_record *record);
    rw_signature signature; /* the call's */
} rw_resolver;

/* Where the argument `index` of a resolve record is now, as for dispatch on the receiver.
 * NULL if there is no such argument. */
rw_word *rw_resolve_argument(rw_exit_record *record, uint32_t index);

/* For a resolver that runs the callee itself, say in an interpreter: copies out the arguments,
 * which are then no longer roots, and leaves a plain exit record. `arguments` needs a word for
 * each in the resolver's signature. */
void rw_resolve_take_arguments(rw_exit_record *record, rw_word *arguments);

/* Makes the stub return `result` to the caller. The resolver must return this call's value
 * without collecting again. */
const void *rw_resolve_return(rw_exit_record *record, const rw_result *result);

/* Compiled code calls this stub to stop with every register intact, so roots may be in any of
 * them. It calls the stack's `poll`. */
void rw_poll_stub(void);

/* Its members are the library's. */
typedef struct rw_signal_record {
    rw_exit_record exit;
    rw_word resume;
} rw_signal_record;

/* For a safepoint at a faulting instruction. In the handler, with its third argument, push before
 * collecting and pop before returning: that writes updated registers back. Async-signal-safe. */
void rw_signal_push(rw_stack *stack, rw_signal_record *record, const void *ucontext);
void rw_signal_pop(rw_stack *stack, const rw_signal_record *record, void *ucontext);

RW_END_DECLS

#endif
