"""Runs a shell script on a stock kernel, in a guest whose clock counts instructions.

The scheduler's decisions then show as they would on a quiet machine, however busy this one is. The guest has no
network and no disk: only BusyBox, the release binary, and what bench/vtime builds. node.sh there starts it.
"""

import json
import lzma
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from .manifests import node_object
from .tools import RELEASE, REPO, Json, require_tool, run

STOCK = REPO / "lab/stock"
# Nothing listens there, so the agent runs as it does while the API server is down.
KUBECONFIG = {
    "apiVersion": "v1", "kind": "Config", "current-context": "none",
    "clusters": [{"name": "none", "cluster": {"server": "https://127.0.0.1:1"}}],
    "users": [{"name": "none", "user": {"token": "none"}}],
    "contexts": [{"name": "none", "context": {"cluster": "none", "user": "none"}}],
}
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin
sh -e /script && echo "result: done" >/dev/ttyS1
reboot -f
"""
# All CPUs share the emulator's clock, so with all of them busy each takes this long for an instruction.
NS_PER_INSTRUCTION = 4


class Outcome(NamedTuple):
    results: list[list[str]]  # the words of each `say`
    console: str

    def __call__(self, key: str) -> str:
        [value] = [" ".join(words[1:]) for words in self.results if words[0] == key]
        return value

    def numbers(self, key: str) -> list[int]:
        return [int(word) for word in self(key).split()]


def series() -> list[str]:
    return run([STOCK, "series"], timeout=600).stdout.split()


def kernel_image(name: str) -> Path:
    """Of a Debian series such as 6.12, or the file of that name."""
    if Path(name).is_file():
        return Path(name)
    return next(Path(run([STOCK, "kernel", name], timeout=600).stdout.strip()).glob("boot/vmlinuz-*"))


def _add_program(root: Path, program: Path | str, name: str) -> None:
    shutil.copy(program, root / "bin" / name)
    for library in re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", program], capture_output=True, text=True).stdout):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def _add_module(root: Path, kernel: str, name: str) -> None:
    """Lists it in /modules/order after those that it needs. One that the package lacks is built in."""
    copy = root / f"modules/{name.replace('-', '_')}.ko"
    package = kernel_image(kernel).parent.parent
    for file in [] if copy.exists() else package.glob(f"**/{re.sub('[-_]', '[-_]', name)}.ko*"):
        code = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
        copy.write_bytes(code)
        depends: bytes = re.findall(rb"\0depends=([^\0]*)", code)[0]
        for needed in depends.replace(b",", b" ").split():
            _add_module(root, kernel, needed.decode())
        with (root / "modules/order").open("a") as order:
            print(copy.stem, file=order)


def listed_node(pods: Mapping[str, Json]) -> dict[str, str]:
    """The `files` with which start_api in disks.sh lists the node and its pods. Each key is a UID's last digit."""
    items = []
    for digit, pod in pods.items():
        burstable = "cpu" in pod["spec"]["containers"][0]["resources"]["requests"]
        container = {"name": "main", "containerID": "containerd://" + "0123456789abcdef" * 4, "state": {"running": {}}}
        items.append({**pod, "metadata": {**pod["metadata"], "namespace": "guest", "resourceVersion": "1",
                                          "uid": f"00000000-0000-4000-8000-00000000000{digit}"},
                      "status": {"phase": "Running", "qosClass": "Burstable" if burstable else "BestEffort",
                                 "startTime": "2020-01-01T00:00:00Z", "containerStatuses": [container]}})
    node = node_object("guest", {"cpu": 1, "memory": "900Mi"})
    node["metadata"].update(uid="guest", resourceVersion="1")
    return {f"{kind.lower()}s.json": json.dumps({"kind": f"{kind}List", "apiVersion": "v1",
                                                 "metadata": {"resourceVersion": "1"}, "items": objects})
            for kind, objects in (("Pod", items), ("Node", [node]))}


def _make_initrd(root: Path, script: str, tools: Sequence[str]) -> bytes:
    for name in ("bin", "dev", "etc", "proc", "sys", "tmp"):
        (root / name).mkdir()
    for name in ("busybox", "setfattr", *tools):
        _add_program(root, require_tool(name), Path(name).name)
    for name in ("batch", "interleave", "serve"):
        _add_program(root, RELEASE.parent / f"bench/vtime-{name}", name)
    _add_program(root, RELEASE, "gleaner")
    (root / "kubeconfig").write_text(json.dumps(KUBECONFIG))
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "script").write_text((REPO / "bench/vtime/node.sh").read_text() + script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    root.chmod(0o755)
    names = "\n".join(str(path.relative_to(root)) for path in (root, *sorted(root.rglob("*"))))
    return subprocess.run(["busybox", "cpio", "-o", "-H", "newc"], input=names.encode(), cwd=root,
                          capture_output=True, check=True).stdout


def boot(kernel: str, script: str, cpus: int = 1, smt: bool = False, tools: Sequence[str] = (),
         timeout: float = 3600, modules: Sequence[str] = (), files: Mapping[str, str] | None = None) -> Outcome:
    """`cpus` is 1, 2 or 4. `tools` are more programs of this machine's for the guest, and `files` go in its root."""
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        (work / "root/modules").mkdir(parents=True)
        for name in modules:
            _add_module(work / "root", kernel, name)
        for name, text in (files or {}).items():
            (work / "root" / name).write_text(text)
        (work / "initrd").write_bytes(_make_initrd(work / "root", script, tools))
        shift = (NS_PER_INSTRUCTION // cpus).bit_length() - 1
        # The Intel vendor id is what makes emulated threads show up as siblings.
        emulator = subprocess.run(
            [run([STOCK, "qemu"], timeout=600).stdout.strip(), "-nodefaults", "-display", "none", "-nic", "none",
             "-no-reboot", "-m", "1024", "-machine", "pc,hpet=off", "-cpu", "qemu64,vendor=GenuineIntel",
             "-smp", f"{cpus},threads={2 if smt else 1}", "-icount", f"shift={shift},sleep=off", "-rtc", "clock=vm",
             "-serial", f"file:{work}/console", "-serial", f"file:{work}/results",
             "-kernel", kernel_image(kernel), "-initrd", work / "initrd", "-append",
             "console=ttyS0 quiet oops=panic panic=-1 noapic nokaslr mitigations=off tsc=reliable cryptomgr.notests"],
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout)
        if emulator.returncode:
            raise RuntimeError(emulator.stderr)
        console = (work / "console").read_text(errors="replace")
        results = [line.split()[1:] for line in (work / "results").read_text(errors="replace").splitlines()]
    if results[-1:] != [["done"]]:
        raise RuntimeError(f"the guest's script failed on {kernel}, after {results[-3:]}:\n{console[-6000:]}")
    return Outcome(results[:-1], console)
