FOLDERS = $(wildcard include arch stackmaps roots gc vm tools examples bench tests)
C_FILES = $(shell find $(FOLDERS) -name '*.c' -o -name '*.h')
SCRIPTS = $(shell grep -rlE '^.!/(bin/sh|bin/bash|usr/bin/env bash)' .ci mk $(FOLDERS))
TIDIED = $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

.PHONY: lint lint-text lint-gcc lint-clang
lint: lint-text lint-gcc lint-clang $(TIDIED)
	echo 'Lint is clean.'

lint-text: packages
	clang-format --dry-run --Werror $(C_FILES)
	shellcheck $(SCRIPTS)
	mk/layers
	python3 vm/programs/expected.py --check

lint-gcc lint-clang: lint-%: packages
	$(MAKE) all CC=$* BUILD=$(BUILD)/$* CFLAGS='-O2 -Werror'

# Another processor's files are read as that processor's compiler would.
tidy_arch = $(or $(findstring aarch64,$(1)),x86_64)
$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) | packages
	mkdir -p $(@D)
	clang-tidy --quiet $< -- --target=$(call tidy_arch,$<)-linux-gnu $(PROJECT_FLAGS) \
	    $(LLVM_C_FLAGS) -DBUILD_DIR='"$(BUILD)"' -fno-caret-diagnostics
	touch $@
