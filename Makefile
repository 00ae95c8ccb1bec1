# A thin front for Meson.
SOURCES := $(sort $(shell find src tests/unit -name '*.c' -o -name '*.cpp' -o -name meson.build))

.PHONY: all unit sanitized clean FORCE
all: build/sources
	@ninja -C build gleaner

sanitized: build-san/sources
	@ninja -C build-san gleaner

unit: build-san/sources
	@meson test -C build-san --print-errorlogs $(T)

clean:
	rm -rf build build-san

build/sources: OPTIONS :=
build-san/sources: OPTIONS := -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Dtests=true

# Meson finds sources by directory, so it must look again whenever one comes or goes.
%/sources: FORCE
	@echo $(SOURCES) | cmp -s - $@ || { \
		meson setup $(if $(wildcard $*/build.ninja),--reconfigure) $(OPTIONS) $* >$*.log || { cat $*.log; rm $*.log; exit 1; }; \
		rm $*.log; echo $(SOURCES) >$@; }
