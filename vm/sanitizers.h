/* The sanitizers keep state for each stack, so they must be told of fibers. In a build without
 * them, these do nothing of their own. */
#ifndef VM_SANITIZERS_H
#define VM_SANITIZERS_H

#include <rootwalk/fiber.h>

struct watched_stack {
    const void *memory;
    size_t size;
    void *history; /* ThreadSanitizer's; NULL until the first resume */
};

/* rw_fiber_resume, for the fiber that runs on `watched`. */
rw_status resume_watched(struct watched_stack *watched, rw_stack *from, rw_stack *fiber,
                         rw_word *value, rw_error *error);

/* Before the fiber is destroyed, with whatever frames it still has. */
void stop_watching(const struct watched_stack *watched, const rw_stack *fiber);

#endif
