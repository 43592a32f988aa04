#include "vm/sanitizers.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **saved, const void *memory,
                                                          size_t size);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *saved, const void **memory,
                                                           size_t *size);
__attribute__((weak)) void *__tsan_get_current_fiber(void);
__attribute__((weak)) void *__tsan_create_fiber(unsigned flags);
__attribute__((weak)) void __tsan_destroy_fiber(void *history);
__attribute__((weak)) void __tsan_switch_to_fiber(void *history, unsigned flags);
/* NOLINTEND(bugprone-reserved-identifier) */

/* Returns the bounds that AddressSanitizer had. */
static struct watched_stack change_bounds(const struct watched_stack *to)
{
    struct watched_stack from = {0};
    if (__sanitizer_start_switch_fiber) {
        void *saved = NULL;
        __sanitizer_start_switch_fiber(&saved, to->memory, to->size);
        __sanitizer_finish_switch_fiber(saved, &from.memory, &from.size);
    }
    return from;
}

rw_status resume_watched(struct watched_stack *watched, rw_stack *from, rw_stack *fiber,
                         rw_word *value, rw_error *error)
{
    struct watched_stack resumer = change_bounds(watched);
    /* Not in a function of its own, which would be entered in one history and left in another. */
    if (__tsan_create_fiber && rw_fiber_state_of(fiber) == RW_FIBER_PARKED) {
        resumer.history = __tsan_get_current_fiber();
        if (!watched->history)
            watched->history = __tsan_create_fiber(0);
        __tsan_switch_to_fiber(watched->history, 0);
    }
    rw_status status = rw_fiber_resume(from, fiber, value, error);
    if (resumer.history)
        __tsan_switch_to_fiber(resumer.history, 0);
    change_bounds(&resumer);
    return status;
}

void stop_watching(const struct watched_stack *watched, const rw_stack *fiber)
{
    uintptr_t end = (uintptr_t)watched->memory + watched->size;
    if (__asan_unpoison_memory_region && fiber->top)
        __asan_unpoison_memory_region(fiber->top, end - (uintptr_t)fiber->top);
    if (watched->history)
        __tsan_destroy_fiber(watched->history);
}
