# librootwalk-llvm, its examples and its tests.

LLVM = $(BUILD)/librootwalk-llvm.a
$(LLVM): $(call objects,stackmaps/llvm/*.c)

# What a program on the example runtime is linked with.
LLVM_RUNTIME = $(call objects,examples/llvm/runtime.c) $(LLVM) $(GC) $(CORE)
LLVM_RUNTIME_FLAGS = -Wl,--defsym=rt_collect=rw_poll_stub -lelf
LLVM_C_FLAGS = -isystem $(shell llvm-config-19 --includedir)
LLVM_JIT = $(BUILD)/examples/llvm/jit

$(call objects,examples/llvm/jit.c): PROJECT_FLAGS += $(LLVM_C_FLAGS)
$(LLVM_JIT): $(call objects,examples/llvm/jit.c) $(LLVM_RUNTIME)
	$(LINK) -rdynamic $(LLVM_RUNTIME_FLAGS) $(shell llvm-config-19 --ldflags --libs)
