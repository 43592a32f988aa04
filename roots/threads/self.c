/* The thread-local by which a thread finds its states. */
#include "roots/threads/self.h"

static __thread rw_self this_thread __attribute__((tls_model("initial-exec")));

/* The empty asm statement stops a compiler from treating the function as pure, and reusing its
 * result after a fiber has moved to another thread. */
__attribute__((noinline)) rw_self *rw_this_thread(void)
{
    __asm__ volatile("");
    return &this_thread;
}

rw_thread_state *rw_own_state(const rw_runtime *runtime)
{
    rw_thread_state *own = rw_this_thread()->states;
    while (own && own->runtime != runtime)
        own = own->own_link.next;
    return own;
}
