"""`make install` and the Debian package, made from the built binary and used away from the checkout."""

import json
import os
import re
import shlex

import pytest
import yaml

from labkit import RELEASE, REPO, gleaner, require_tool
from labkit.tools import run

COMMANDS = re.findall(r"^  (\w+)  ", gleaner("--help").stdout.partition("Commands:")[2], re.MULTILINE)


def flags_of(command):
    return set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", gleaner(command, "--help").stdout, re.MULTILINE))


def make(*args):
    run(["make", "-C", REPO, f"PREBUILT={RELEASE}", *args], timeout=300)


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    require_tool("dh")
    directory = tmp_path_factory.mktemp("deb")
    make("deb", f"DEBDIR={directory}")
    return next(directory.glob("*.deb"))


@pytest.fixture(scope="module")
def root(deb):
    """The package's files."""
    run(["dpkg-deb", "--raw-extract", deb, deb.parent / "root"])
    return deb.parent / "root"


def test_install_and_uninstall_with_a_prefix(tmp_path):
    stage = tmp_path / "a stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/g")
    assert run([stage / "opt/g/bin/gleaner", "version"]).stdout == gleaner("version").stdout
    assert "ExecStart=/opt/g/bin/gleaner agent" in (stage / "opt/g/lib/systemd/system/gleaner.service").read_text()
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/g")
    assert [path for path in stage.rglob("*") if not path.is_dir()] == []


def test_every_package_has_the_binarys_version(deb):
    version = gleaner("version").stdout.split()[1]
    chart = yaml.safe_load((REPO / "deploy/chart/Chart.yaml").read_text())
    assert (run(["dpkg-deb", "-f", deb, "Version"]).stdout.strip(), chart["appVersion"]) == (version, version)


def test_the_package_names_its_libraries_and_starts_nothing_by_itself(deb, root):
    assert "libcurl4" in run(["dpkg-deb", "-f", deb, "Depends"]).stdout
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/gleaner/config.yaml\n"
    unit = (root / "lib/systemd/system/gleaner.service").read_text()
    assert not (root / re.search(r"ConditionPathExists=/(.*)", unit)[1]).exists()


def test_systemd_accepts_the_unit(root, tmp_path):
    unit = (root / "lib/systemd/system/gleaner.service").read_text()
    assert set(re.findall(r"--[\w-]+", unit)) <= flags_of("agent")
    (tmp_path / "gleaner.service").write_text(unit.replace("=/usr/bin/", f"={root}/usr/bin/"))
    checked = run([require_tool("systemd-analyze"), "verify", "--man=no", tmp_path / "gleaner.service"])
    assert "gleaner.service" not in checked.stderr


def test_the_packaged_plugin_fits_the_packaged_example(root):
    done = run([require_tool("kubectl"), "gleaner", "fit", "-f", "pod.yaml", "-o", "json",
                "--snapshot", "member1=member1.yaml", "--snapshot", "member2=member2.yaml"],
               cwd=root / "usr/share/doc/gleaner/examples/two-clusters", env={"PATH": f"{root}/usr/bin"})
    assert [c["additionalReplicas"] for c in json.loads(done.stdout)["workloads"][0]["clusters"]] == [0, 1]


def test_the_man_page_has_every_flag(root):
    page = root / "usr/share/man/man1/gleaner.1.gz"
    assert "ERROR" not in run([require_tool("mandoc"), "-Tlint", page], status=None).stdout
    text = re.sub(".\b", "", run(["mandoc", "-Tascii", page]).stdout)
    sections = dict(re.findall(r"^   (\w+)\n(.*?)(?=^ {0,3}\S)", text, re.MULTILINE | re.DOTALL))
    assert list(sections) == COMMANDS
    for command in COMMANDS[:-1]:
        assert flags_of(command) - {"--help"} <= set(re.findall(r"--[\w-]+", sections[command])), command


def complete_in_bash(root, line):
    words = re.split(" |(=)", line)
    script = (f"source {root}/usr/share/bash-completion/completions/gleaner; "
              f"COMP_WORDS=({shlex.join(word for word in words if word is not None)}); "
              'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gleaner; echo "${COMPREPLY[@]}"')
    return set(run(["bash", "-c", script]).stdout.split())


def complete_in_fish(root, line):
    script = f"source {root}/usr/share/fish/vendor_completions.d/gleaner.fish; complete -C {shlex.quote(line)}"
    found = run([require_tool("fish"), "--no-config", "-c", script], env=os.environ | {"HOME": str(root.parent)})
    return {row.split("\t")[0].rpartition("=")[2] for row in found.stdout.splitlines()}


# Zsh completes only on a terminal, so it gets one, and a compadd that tells what it is offered.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D; comppostfuncs=(finish)"
zpty -w shell 'finish() { print; print FINI""SHED; exit }'
zpty -w shell 'compadd() { local -a m; [[ ${@[(I)-[OAD]]} = 0 ]] && builtin compadd -O m "$@"
    print -l "" "MATCH:"${^m}; builtin compadd "$@" }'
zpty -w -n shell "$2"$'\t'
zpty -r shell text '*FINISHED*'
print -r -- $text
"""


def complete_in_zsh(root, line):
    found = run([require_tool("zsh"), "-f", "-c", ZSH, "zsh", root / "usr/share/zsh/vendor-completions", line])
    return set(re.findall(r"^MATCH:(\S+)", found.stdout, re.MULTILINE))


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh], ids=["bash", "fish", "zsh"])
def test_completions(root, complete, tmp_path, monkeypatch):
    require_tool("kubectl")
    (tmp_path / "kubeconfig").write_text(json.dumps({"contexts": [{"name": "east", "context": {}}]}))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    assert complete(root, "gleaner ") == set(COMMANDS)
    assert complete(root, "gleaner place --") == flags_of("place")
    assert complete(root, "gleaner place --strategy d") == {"dynamic", "duplicated"}
    assert complete(root, "gleaner model --output=y") == {"yaml"}
    assert complete(root, "gleaner fit --context ") == {"east"}
