ARCH = x86_64
ifeq ($(ARCH),aarch64)
BUILD ?= build/aarch64
CC = aarch64-linux-gnu-gcc
export PKG_CONFIG_LIBDIR = /usr/lib/aarch64-linux-gnu/pkgconfig
endif
BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
PROJECT_FLAGS = -std=gnu11 -D_GNU_SOURCE -Iinclude -Iarch/$(ARCH)/include -I. $(WARNINGS)
objects = $(patsubst %,$(BUILD)/obj/%.o,$(wildcard $(1)))
CORE := $(BUILD)/librootwalk.a
GC := $(BUILD)/librootwalk-gc.a
all: $(CORE) $(GC) $(BUILD)/rwvm
$(BUILD)/obj/%.o: %
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@
$(CORE): $(call objects,arch/*.c arch/$(ARCH)/*.[cS] stackmaps/*.c roots/*.c)
$(GC): $(call objects,gc/*.c)
$(BUILD)/%.a:
	$(RM) $@ && $(AR) rcs $@ $^
$(BUILD)/rwvm: $(call objects,vm/*.c vm/*/*.c) $(GC) $(CORE)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -l:libjemalloc.so.2 -lm -pthread -o $@
$(BUILD)/tests/gc/%: $(BUILD)/obj/tests/gc/%.c.o $(call objects,tests/support/support.c tests/gc/support/*.c) $(GC) $(CORE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(shell pkg-config --libs check) -l:libjemalloc.so.2 -o $@
$(BUILD)/tests/vm/%: $(BUILD)/obj/tests/vm/%.c.o $(call objects,tests/support/support.c tests/vm/support/*.c) $(CORE) | $(BUILD)/rwvm
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(shell pkg-config --libs check) -o $@
$(BUILD)/obj/tests/%: PROJECT_FLAGS += -DBUILD_DIR='"$(BUILD)"'
$(BUILD)/tests/%: $(BUILD)/obj/tests/%.c.o $(call objects,tests/support/*.c tests/machine/code.c tests/machine/$(ARCH).c) $(CORE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(shell pkg-config --libs check) -o $@
-include mk/llvm.mk
.SECONDARY:
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
