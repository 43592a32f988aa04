/* One file of stubs, for librootwalk-stubs.a. */
#define HOSTS_COPY
#include STUBS
    .hidden rw_exit_stub, rw_native_stub, rw_resolve_stub, rw_poll_stub, rw_guard_stub, rw_yield_stub
