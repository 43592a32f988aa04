# `make help` lists the goals. Rules for each part are in mk/.

HOST_ARCH := $(shell uname -m)
ARCH = $(HOST_ARCH)
ifeq ($(ARCH),$(HOST_ARCH))
BUILD = build
else
BUILD = build/$(ARCH)
CC = $(ARCH)-linux-gnu-gcc
RUN = qemu-$(ARCH) -cpu max,pauth-impdef=on
export PKG_CONFIG_LIBDIR = /usr/lib/$(ARCH)-linux-gnu/pkgconfig
endif

CFLAGS ?= -O2 -g $(if $(filter aarch64,$(ARCH)),-mbranch-protection=standard)
PREFIX ?= /usr/local
WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
PROJECT_FLAGS = -std=gnu11 -D_GNU_SOURCE -Iinclude -Iarch/$(ARCH)/include -I. $(WARNINGS)
# Many runtimes are shared objects.
PIC = -fPIC -fno-semantic-interposition
LINK = mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o %.a,$^) -pthread -o $@
JEMALLOC = -l:libjemalloc.so.2
GOALS = $(or $(filter-out deps,$(MAKECMDGOALS)),all)

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(filter clean bench fuzz,$(GOALS))$(filter-out 0,$(MAKELEVEL)),)
MAKEFLAGS += -j$(shell nproc) --output-sync=target
endif
ifndef VERBOSE
.SILENT:
endif
.SECONDARY:
.DELETE_ON_ERROR:
.PHONY: all demo bench install clean help

objects = $(patsubst %,$(BUILD)/obj/%.o,$(wildcard $(1)))
CORE = $(BUILD)/librootwalk.a
GC = $(BUILD)/librootwalk-gc.a
LIBRARIES = $(CORE) $(GC) $(LLVM)
PROGRAMS = $(BUILD)/rwvm
# The hand-assembled examples are x86-64 only.
ifeq ($(ARCH),x86_64)
EXAMPLES = $(addprefix $(BUILD)/examples/,tiny_host deopt boehm_roots)
endif

all:

$(BUILD)/obj/%.o: % | packages
	mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(PIC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/%.a:
	$(RM) $@ && $(AR) rcs $@ $(filter %.o,$^)

$(CORE): $(call objects,arch/*.c arch/$(ARCH)/*.[cS] stackmaps/*.c roots/*.c)
$(GC): $(call objects,gc/*.c)

VM_OBJECTS = $(call objects,vm/*.c vm/front/*.c vm/jit/*.c vm/$(ARCH)/*.c)
$(BUILD)/rwvm: $(VM_OBJECTS) $(GC) $(CORE)
	$(LINK) $(JEMALLOC) -lm

$(EXAMPLES): $(BUILD)/%: $(BUILD)/obj/%.c.o $(CORE)
	$(LINK) $(if $(filter %/boehm_roots,$@),-lgc)

ASSEMBLER = $(call objects,tests/machine/code.c tests/machine/$(ARCH).c)

include mk/llvm.mk
include mk/tools.mk
include mk/packages.mk mk/test.mk mk/lint.mk mk/bench.mk
-include mk/mutate.mk mk/soak.mk mk/sample.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

all: $(LIBRARIES) $(PROGRAMS) $(EXAMPLES) $(if $(RUN),,$(BUILD)/rwbench)

demo: $(BUILD)/rwvm
	vm/demo $(BUILD)/rwvm

install: $(LIBRARIES) $(PROGRAMS)
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include/rootwalk' include/rootwalk/*.h \
	    arch/$(ARCH)/include/rootwalk/*.h
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib' $(LIBRARIES)
	install -D -t '$(DESTDIR)$(PREFIX)/bin' $(PROGRAMS)

clean:
	$(RM) -r $(BUILD)

define HELP
make            the libraries and programs, in build/
make demo       draw a mixed stack at a collection, then run the samples under stress
make test       build and run the tests
make sanitize   the tests under the address, undefined-behaviour and thread sanitizers
make lint       format, static analysis, warnings as errors, layers
make fuzz       fuzz each parser for FUZZ_SECONDS (600); fuzz-replay only runs the corpus
make soak       compare random programs in every tier for SOAK_SECONDS (60) or SOAK_PROGRAMS
make mutate     drop map entries one at a time, and count how many losses are caught
make bench      run rwbench
make install    into $$(DESTDIR)$$(PREFIX)
make clean
make deps GOAL  first install the Debian packages that GOAL lacks (with sudo unless root)

ARCH=aarch64 cross-builds in build/aarch64/ and tests under qemu, where RW_THOROUGH=1 runs whole
sweeps. VERBOSE=1 shows commands. CC, CFLAGS, CPPFLAGS and LDFLAGS work as usual.
endef
help:
	$(info $(HELP)):
