# rwmap and the fuzzers.

PROGRAMS += $(BUILD)/rwmap
$(BUILD)/rwmap: $(call objects,tools/rwmap/*.c) $(LLVM) $(CORE)
	$(LINK) -lelf -ljansson

$(call tests_in,tools): | $(BUILD)/rwmap
$(call tests_in,tools): TEST_LIBS += -ljansson
$(addprefix $(BUILD)/tests/tools/,linkers embedded): | $(LLVM_HOST)

# libFuzzer needs clang, and the libraries compiled for it, so it has a build of its own.
FUZZ_SECONDS = 600
FUZZ_TARGETS = section rows map pack
FUZZ_BUILD = $(BUILD)/libfuzzer
FUZZ_CFLAGS = -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
FUZZ_OPTIONS = -timeout=10 -max_len=4096 -print_final_stats=1

FUZZ_HARNESS = $(call objects,tests/fuzz/harness.c tests/support/pack_probe.c)
$(BUILD)/fuzz-%: $(BUILD)/obj/tests/fuzz/%.c.o $(FUZZ_HARNESS) $(LLVM) $(CORE)
	$(LINK) -fsanitize=fuzzer

.PHONY: fuzzers fuzz fuzz-replay
fuzzers: packages
	$(MAKE) $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/fuzz-%) BUILD=$(FUZZ_BUILD) CC=clang \
	    CFLAGS='$(FUZZ_CFLAGS)'

# New inputs go to the first folder, so the corpus in the tree stays as it is.
fuzz: fuzzers
	for target in $(FUZZ_TARGETS); do \
	    mkdir -p $(FUZZ_BUILD)/corpus/$$target && \
	    $(FUZZ_BUILD)/fuzz-$$target $(FUZZ_OPTIONS) -max_total_time=$(FUZZ_SECONDS) \
	        -artifact_prefix=$(FUZZ_BUILD)/$$target- \
	        $(FUZZ_BUILD)/corpus/$$target tests/fuzz/corpus/$$target || exit; \
	done

fuzz-replay: fuzzers
	for target in $(FUZZ_TARGETS); do \
	    $(FUZZ_BUILD)/fuzz-$$target $(FUZZ_OPTIONS) tests/fuzz/corpus/$$target/* \
	        2>$(FUZZ_BUILD)/replay.log || { cat $(FUZZ_BUILD)/replay.log >&2; exit 1; }; \
	done
	echo 'All $(words $(wildcard $(FUZZ_TARGETS:%=tests/fuzz/corpus/%/*))) fuzz inputs passed.'
