# Installing and packaging. Included by the Makefile; docs/install.md describes the targets.
PREFIX ?= /usr/local
DESTDIR ?=
UNITDIR ?= $(PREFIX)/lib/systemd/system
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
# A binary to install in place of building one.
PREBUILT ?=

BINARY := $(or $(PREBUILT),build/gleaner)
BINDIR := $(DESTDIR)$(PREFIX)/bin
SHAREDIR := $(DESTDIR)$(PREFIX)/share
# FORMAT:PATH, each quoted for the shell, of what is generated from --help.
GENERATED := "man:$(SHAREDIR)/man/man1/gleaner.1" "bash:$(SHAREDIR)/bash-completion/completions/gleaner" \
	"zsh:$(DESTDIR)$(ZSHDIR)/_gleaner" "fish:$(SHAREDIR)/fish/vendor_completions.d/gleaner.fish"

.PHONY: install uninstall deb
install: $(if $(PREBUILT),,all)
	install -D "$(BINARY)" "$(BINDIR)/gleaner"
	ln -sf gleaner "$(BINDIR)/kubectl-gleaner"
	for each in $(GENERATED); do \
		text=$$(packaging/from_help.py "$(BINARY)" "$${each%%:*}") && \
		printf '%s\n' "$$text" | install -D -m 644 /dev/stdin "$${each#*:}" || exit; done
	sed 's|@BINDIR@|$(PREFIX)/bin|' packaging/gleaner.service | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/gleaner.service"
	install -D -m 644 -t "$(SHAREDIR)/doc/gleaner" *.md
	install -D -m 644 -t "$(SHAREDIR)/doc/gleaner/docs" docs/*.*
	find examples -type f -exec install -D -m 644 {} "$(SHAREDIR)/doc/gleaner/{}" \;

uninstall:
	rm -f "$(BINDIR)/gleaner" "$(BINDIR)/kubectl-gleaner" "$(DESTDIR)$(UNITDIR)/gleaner.service"
	for each in $(GENERATED); do rm -f "$${each#*:}"; done
	rm -rf "$(SHAREDIR)/doc/gleaner"

# dpkg-buildpackage cleans its tree and writes to the directory above, so it gets a copy.
DEBDIR ?= build
deb:
	@tools/install-packages build package
	@work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && mkdir -p "$$work/gleaner" "$(DEBDIR)" && \
	tar -c --exclude='./build*' --exclude=.git . | tar -x -C "$$work/gleaner" && \
	(cd "$$work/gleaner" && env -u MAKEFLAGS PREBUILT="$(abspath $(PREBUILT))" dpkg-buildpackage --build=binary --no-sign) && \
	cp "$$work"/gleaner_*.deb "$(DEBDIR)/" && ls "$(DEBDIR)"/gleaner_*.deb
