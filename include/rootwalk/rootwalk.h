/* librootwalk. Apart from this are <rootwalk/thunk.h>, for code compiled ahead of time, and the
 * other libraries' <rootwalk/gc.h>, <rootwalk/jemalloc.h> and <rootwalk/llvm.h>.
 *
 * In all the headers, unless a comment says otherwise:
 * - A pointer argument is not NULL, and is borrowed for the call. What destroys, removes or
 *   unregisters accepts NULL, and does nothing with it.
 * - An object is for one thread at a time, and no function is async-signal-safe.
 * - A function that returns void cannot fail. One that allocates may fail with RW_ERR_MEMORY.
 * - No longjmp or C++ exception may leave an allocator's hook, or a callback of a walk, scan or
 *   collection.
 * - A struct with a `reserved` member grows into that in later versions. Begin one that you fill in
 *   as zeros: the call that takes it fails with RW_ERR_VERSION if `reserved` is not. Ignore that
 *   member where the library fills it in, and never touch an `opaque` one.
 * - Later versions may add to the end of an enum, and of a struct that only the library allocates
 *   and that is never in an array. Every other struct is fixed.
 */
#ifndef ROOTWALK_H
#define ROOTWALK_H

#include <rootwalk/aarch64.h>
#include <rootwalk/allocator.h>
#include <rootwalk/builder.h>
#include <rootwalk/code.h>
#include <rootwalk/conservative.h>
#include <rootwalk/cursor.h>
#include <rootwalk/deopt.h>
#include <rootwalk/dump.h>
#include <rootwalk/fiber.h>
#include <rootwalk/frame.h>
#include <rootwalk/handle.h>
#include <rootwalk/interpreter.h>
#include <rootwalk/liveness.h>
#include <rootwalk/map.h>
#include <rootwalk/profile.h>
#include <rootwalk/rewrite.h>
#include <rootwalk/runtime.h>
#include <rootwalk/sample.h>
#include <rootwalk/scan.h>
#include <rootwalk/scope.h>
#include <rootwalk/slot.h>
#include <rootwalk/stack.h>
#include <rootwalk/status.h>
#include <rootwalk/thread.h>
#include <rootwalk/transition.h>
#include <rootwalk/verify.h>
#include <rootwalk/version.h>
#include <rootwalk/watermark.h>
#include <rootwalk/x86_64.h>

#endif
