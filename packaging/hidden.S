/* One file of stubs, for librootwalk-stubs.a. rw_yield_stub is called as C is, so it is not here. */
#include STUBS
    .hidden rw_exit_stub, rw_native_stub, rw_resolve_stub, rw_poll_stub, rw_guard_stub
