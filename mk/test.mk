# Each tests/FOLDER/NAME.c is a Check program, linked with its folder's support/.

TEST_FOLDERS = stackmaps roots deopt gc llvm tools vm jit/$(ARCH) random host sample verify mutate \
    compatibility $(ARCH) $(if $(filter x86_64,$(ARCH)),examples)
# It only takes portable code to its limits of size, which is slow under emulation.
LEFT_OUT = $(if $(RUN),$(if $(RW_THOROUGH),,tests/stackmaps/liveness_scale.c))
TESTS = $(patsubst %.c,$(BUILD)/%,$(filter-out $(LEFT_OUT),$(wildcard $(TEST_FOLDERS:%=tests/%/*.c))))
TEST_SUPPORT = $(call objects,tests/support/*.c)
CHECK = $(shell pkg-config --libs check)

TEST_FLAGS = -DBUILD_DIR='"$(BUILD)"' -DEMULATOR='"$(RUN)"'
$(BUILD)/obj/tests/% $(BUILD)/tidy/tests/%: PROJECT_FLAGS += $(TEST_FLAGS)

# $(call test_rule,FOLDER,PREREQUISITES,LIBRARIES)
define test_rule
$$(BUILD)/tests/$(1)/%: $$(BUILD)/obj/tests/$(1)/%.c.o $$(call objects,tests/$(1)/support/*.c) \
    $$(TEST_SUPPORT) $(2) $$(CORE)
	$$(LINK) $$(CHECK) $(3)
endef
$(eval $(call test_rule,stackmaps,$(ASSEMBLER)))
$(eval $(call test_rule,roots,$(ASSEMBLER)))
$(eval $(call test_rule,deopt,$(ASSEMBLER) $(call objects,tests/roots/support/*.c)))
$(eval $(call test_rule,gc,$(ASSEMBLER) $(GC),$(JEMALLOC)))
$(eval $(call test_rule,vm,$(BUILD)/rwvm))
$(eval $(call test_rule,compatibility,$(ASSEMBLER) $(LLVM),-lelf))
$(eval $(call test_rule,examples,$(EXAMPLES) $(BUILD)/examples/asmjit,-lgc))
$(eval $(call test_rule,x86_64,$(ASSEMBLER) $(call objects,tests/roots/support/world.c tests/roots/support/oracle.c)))
$(eval $(call test_rule,aarch64,$(ASSEMBLER) $(GC)))
$(eval $(call test_rule,jit/$(ARCH),$(call objects,tests/jit/support/*.c tests/vm/support/run.c \
    vm/$(ARCH)/*.c vm/jit/rules.c vm/pool.c) $(BUILD)/rwvm))

$(BUILD)/tests/roots/shared: | $(BUILD)/tests/plugin.so
$(BUILD)/tests/plugin.so: $(call objects,tests/roots/plugin/*.c) $(GC) $(CORE) $(LLVM)
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,text,--whole-archive $^ -Wl,--no-whole-archive \
	    -pthread -lelf -o $@

RUNS = $(TESTS:%=%.run)
.PHONY: test sanitize $(RUNS)
test: $(RUNS)
	echo 'All $(words $(RUNS)) test programs passed.'

$(RUNS): %.run: %
	$(BRIEF) $(RUN) $<

# gcc and clang lay frames out differently, on AArch64 above all. There clang 14 writes no unwind rows
# for epilogues, which the tests of samples need.
.PHONY: test-clang
NEEDS_test-clang = $(NEEDS_test) clang-19
test-clang: packages
	$(MAKE) test BUILD=$(BUILD)/clang CC='clang-19 --target=$(ARCH)-linux-gnu'

# These sweeps would be over a third of the sanitizers' time.
LONGEST_TESTS = vm/samples vm/failures vm/threads llvm/records roots/scan stackmaps/index \
    stackmaps/liveness_oracle
$(LONGEST_TESTS:%=$(BUILD)/tests/%.run): BRIEF = $(if $(findstring -fsanitize,$(CFLAGS)),RW_BRIEF=1)

THREADED_TESTS = $(addprefix roots/,claims concurrency conservative endings fibers forks moves \
    native parallel runtimes threads) deopt/marks deopt/rewrite gc/forks gc/threads gc/watermarks
# A host's sanitizer must also see the synchronisation of libraries that were built without it.
HOSTS_TESTS = roots/native roots/parallel roots/threads gc/threads
ifdef PLAIN_LIBRARIES
$(CORE_OBJECTS) $(GC_OBJECTS): override CFLAGS += -fno-sanitize=all
endif
# Reports need only lines, and the rest of -g would be a quarter of the time to build.
TSAN = CFLAGS='-O1 -g1 -fsanitize=thread'
.PHONY: sanitize-threads
NEEDS_sanitize-threads = $(NEEDS_sanitize)
sanitize: packages
	$(MAKE) test BUILD=$(BUILD)/asan \
	    CFLAGS='-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all'
	$(MAKE) sanitize-threads
sanitize-threads: packages
	$(MAKE) $(THREADED_TESTS:%=$(BUILD)/tsan/tests/%.run) BUILD=$(BUILD)/tsan $(TSAN)
	$(MAKE) $(HOSTS_TESTS:%=$(BUILD)/tsan-host/tests/%.run) BUILD=$(BUILD)/tsan-host $(TSAN) \
	    PLAIN_LIBRARIES=1
