/* All of librootwalk. The collector, a library of its own, is in <rootwalk/gc.h>. */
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
