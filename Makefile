# A thin front for Meson. CONTRIBUTING.md describes the targets.
SOURCES := $(sort $(shell find src tests bench -name '*.c' -o -name '*.cpp' -o -name meson.build))
BENCHMARKS := $(if $(B),$(B:%=bench/%.py),$(shell find bench -maxdepth 1 -name '*.py' -perm -u+x | sort))
MAKEFLAGS += --no-print-directory

.PHONY: all sanitized thread-sanitized unit check lint test demo bench bench-kernels bench-programs clean FORCE
all: build/sources
	@ninja -C build gleaner

sanitized: build-san/sources
	@ninja -C build-san

thread-sanitized: build/sources
	@ninja -C build gleaner-tsan

unit: build-san/sources
	@meson test -C build-san --print-errorlogs $(T)

# The inner loop: the unit tests, and the linters on what differs from the last commit.
check: unit
	@{ git ls-files --others --exclude-standard; git diff --name-only --diff-filter=d HEAD; } | xargs -r tools/lint

lint:
	@tools/install-packages build lint test
	@$(MAKE) all
	@tools/lint

test:
	@tools/install-packages build lab bench lint test package
	@$(MAKE) bench-programs sanitized
	@$(MAKE) thread-sanitized
	@tools/with-kubernetes tools/run-tests

demo:
	@tools/install-packages build
	@$(MAKE) all
	@tools/as-root build/gleaner node --probe

bench:
	@tools/install-packages build lab bench
	@$(MAKE) bench-programs
	@for each in $(BENCHMARKS); do printf '\n### %s\n' $$each; tools/with-kubernetes tools/as-root $$each || exit; done

bench-kernels:
	@tools/install-packages build lab bench
	@$(MAKE) bench-programs
	@bench/kernels.py $(ARGS)

bench-programs: build/sources
	@ninja -C build

clean:
	rm -rf build build-san

build/sources: OPTIONS :=
build-san/sources: OPTIONS := -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Dtests=true

# Meson finds sources by directory, so it must look again whenever one comes or goes.
%/sources: FORCE
	@echo $(SOURCES) | cmp -s - $@ || { \
		meson setup $(if $(wildcard $*/build.ninja),--reconfigure) $(OPTIONS) $* >$*.log || { cat $*.log; rm $*.log; exit 1; }; \
		rm $*.log; echo $(SOURCES) >$@; }

include packaging/install.mk
