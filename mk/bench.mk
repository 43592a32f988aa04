# rwbench and its peers.

$(BUILD)/rwbench: $(call objects,bench/*.c) $(ASSEMBLER) $(LLVM) $(GC) $(CORE)
	$(LINK) -lgc $(JEMALLOC)

bench: $(BUILD)/rwbench
	$(BUILD)/rwbench
