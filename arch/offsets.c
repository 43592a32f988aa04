#include "arch/offsets.h"

#include "arch/arch.h"

#include <assert.h>
#include <rootwalk/thread.h>

static_assert(KIND_ENTRY == RW_FRAME_ENTRY && KIND_EXIT == RW_FRAME_EXIT &&
                  KIND_RESOLVE == RW_FRAME_RESOLVE && KIND_POLL == RW_FRAME_POLL &&
                  sizeof(rw_frame_kind) == 4,
              "rw_frame_kind");

static_assert(STACK_TOP == offsetof(rw_stack, top) && STACK_POLL == offsetof(rw_stack, poll) &&
                  STACK_CONTEXT == offsetof(rw_stack, context),
              "rw_stack");

static_assert(THREAD_REQUEST == offsetof(rw_thread, request) &&
                  THREAD_IS_NATIVE == offsetof(rw_thread, is_native) &&
                  STOP_REQUESTED == RW_STOP_REQUESTED,
              "rw_thread");

static_assert(RECORD_OLDER == offsetof(rw_record, older) &&
                  RECORD_KIND == offsetof(rw_record, kind),
              "rw_record");

static_assert(RECORD_SP == offsetof(rw_entry_record, sp) &&
                  ENTRY_ARGUMENT_SIZE == offsetof(rw_entry_record, argument_size) &&
                  ENTRY_SIZE == sizeof(rw_entry_record),
              "rw_entry_record");

static_assert(RECORD_SP == offsetof(rw_exit_record, sp) &&
                  RECORD_RETURN_SLOT == offsetof(rw_exit_record, return_slot) &&
                  RECORD_SIGNATURE == offsetof(rw_exit_record, signature) &&
                  RECORD_SAVED == offsetof(rw_exit_record, saved) &&
                  RECORD_GENERALS == offsetof(rw_exit_record, registers) &&
                  RECORD_FLOATS == offsetof(rw_exit_record, registers[RW_RECORD_FIRST_FLOAT]),
              "rw_exit_record");

static_assert(RESOLVER_RESOLVE == offsetof(rw_resolver, resolve) &&
                  RESOLVER_SIGNATURE == offsetof(rw_resolver, signature),
              "rw_resolver");

static_assert(CALL_INTEGERS == offsetof(rw_arch_call, integers) &&
                  CALL_FLOATS == offsetof(rw_arch_call, floats) &&
                  CALL_STACKED == offsetof(rw_arch_call, stacked) &&
                  CALL_STACKED_COUNT == offsetof(rw_arch_call, stacked_count),
              "rw_arch_call");

static_assert(RESULT_INTEGERS == offsetof(rw_result, integers) &&
                  RESULT_FLOATS == offsetof(rw_result, floats),
              "rw_result");
