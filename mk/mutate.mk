# `make mutate`, and its tests. See docs/debugging.md.

MUTATE_SAMPLES = $(wildcard vm/programs/*.rw)
MUTATING = $(call objects,tests/mutate/tool/wrap.c)
MUTATING_FLAGS = -Wl,--wrap=rw_code_register,--wrap=rw_packer_add,--wrap=rw_pack_register,--wrap=rw_verify
MUTATING_VM = $(BUILD)/mutants/rwvm
MUTATING_LLVM = $(addprefix $(BUILD)/mutants/,interior_cursor.O2 registers_saved_by_callees.registers)
NEEDS_mutate = $(NEEDS_demo)

$(MUTATING_VM): $(MUTATING) $(VM_OBJECTS) $(GC) $(CORE)
	$(LINK) $(MUTATING_FLAGS) $(JEMALLOC) -lm

$(MUTATING_LLVM): $(BUILD)/mutants/%: $(BUILD)/llvm-cases/%.o $(MUTATING) \
    $(call objects,tests/mutate/tool/verified.c) $(LLVM_HOST)
	$(LINK) -no-pie $(MUTATING_FLAGS),--wrap=rw_heap_create $(LLVM_RUNTIME_FLAGS)

$(BUILD)/mutants/mutate: $(call objects,tests/mutate/tool/main.c tests/mutate/support/*.c \
    tests/support/process.c)
	$(LINK)

.PHONY: mutate
mutate: $(BUILD)/mutants/mutate $(MUTATING_VM)
	$(RUN) $< $(MUTATING_VM) $(MUTATE_SAMPLES)

$(call tests_in,mutate): $(MUTATING_VM) $(MUTATING_LLVM)
