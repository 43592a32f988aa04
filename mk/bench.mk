# rwbench and its peers.

NEEDS_bench-peers = $(NEEDS_CC) ocaml-nox
NEEDS_bench += $(NEEDS_bench-peers) gnuplot-nox python3

$(BUILD)/rwbench: $(call objects,bench/*.c) $(ASSEMBLER) $(LLVM) $(GC) $(CORE)
	$(LINK) -lgc $(JEMALLOC)

# `rwbench gc` runs these. Each links only its own allocator, so that its peak memory is its own.
GC_TRIALS = $(addprefix $(BUILD)/gc/,rootwalk boehm jemalloc)
$(BUILD)/rwbench: | $(GC_TRIALS) $(BUILD)/rwvm
$(BUILD)/gc/rootwalk: $(GC) $(CORE)
$(GC_TRIALS): $(BUILD)/gc/%: $(BUILD)/obj/bench/gc/%.c.o $(call objects,bench/gc/trial.c)
	$(LINK) $(if $(filter boehm,$*),-lgc,$(JEMALLOC))

# Each is named for its functions, and their fewest and most roots.
OCAML_PEERS = $(patsubst %,$(BUILD)/ocaml/%/peer,1-4-4 4096-4-4 4096-0-8)
$(OCAML_PEERS): $(BUILD)/ocaml/%/peer: bench/ocaml/generate.ml bench/ocaml/tower.ml | packages
	mkdir -p $(@D)
	cp bench/ocaml/tower.ml $(@D)
	ocaml bench/ocaml/generate.ml $* >$(@D)/floors.ml
	cd $(@D) && ocamlopt -unsafe -S tower.ml floors.ml -o peer

.PHONY: bench-peers
bench-peers: $(OCAML_PEERS)

bench: $(BUILD)/rwbench bench-peers
	echo 'Measuring takes three or four minutes. $(BUILD)/bench.json grows meanwhile.'
	$(BUILD)/rwbench --json >$(BUILD)/bench.json
	bench/report.py $(BUILD)/bench.json --chart $(BUILD)/scan.svg
	echo; echo 'The chart is $(BUILD)/scan.svg.'

# rwbench is not cross-built, and sanitizers would see nothing in it that other tests do not run.
ifeq ($(RUN)$(findstring -fsanitize,$(CFLAGS)),)
TEST_FOLDERS += bench
$(eval $(call test_rule,bench,$(BUILD)/rwbench))
.PHONY: $(BUILD)/tests/bench/rwbench.run
test: $(BUILD)/tests/bench/rwbench.run
$(BUILD)/tests/bench/rwbench.run: %.run: %
	$<
endif
