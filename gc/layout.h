/* A heap's table of classes. <rootwalk/gc.h> declares rw_heap_define, which adds to it. */
#pragma once

#include "gc/object.h"

void rw_classes_destroy(rw_model *model, const rw_allocator *allocator);
