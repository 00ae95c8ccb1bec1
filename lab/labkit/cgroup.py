"""One cgroup across this machine's hierarchies, v1 or v2. Independent of the code under test."""

import contextlib
import os
import signal
from dataclasses import dataclass
from pathlib import Path

from .tools import wait_until

CGROUPFS = Path("/sys/fs/cgroup")
UNIFIED = (CGROUPFS / "cgroup.controllers").exists()
HIERARCHIES = [CGROUPFS] if UNIFIED else sorted({d.resolve() for d in CGROUPFS.iterdir() if d.is_mount()})
V1_UNLIMITED_BYTES = 1 << 62
SETTINGS = ("cpu.idle", "cpu.weight", "cpu.max", "cpu.max.burst", "cpu.shares", "cpu.cfs_quota_us", "cpu.cfs_period_us",
            "cpu.cfs_burst_us", "cpuset.cpus", "memory.max", "memory.high", "memory.limit_in_bytes",
            "memory.memsw.limit_in_bytes", "memory.min", "memory.low", "pids.max")


@dataclass(frozen=True)
class Cgroup:
    path: str  # from the hierarchy's root, such as /lab/kubepods/besteffort

    def __truediv__(self, name: str) -> "Cgroup":
        return Cgroup(f"{self.path.rstrip('/')}/{name}")

    def directory(self, controller: str = "cpu") -> Path:
        return (CGROUPFS if UNIFIED else CGROUPFS / controller) / self.path[1:]

    def file(self, name: str) -> Path:
        """A control file, in the hierarchy that its name starts with."""
        controller, dot, _ = name.partition(".")
        return self.directory(controller if dot and controller != "cgroup" else "cpu") / name

    def read(self, name: str) -> str:
        return self.file(name).read_text().strip()

    def write(self, name: str, value: object) -> None:
        self.file(name).write_text(f"{value}\n")

    def exists(self) -> bool:
        return any((hierarchy / self.path[1:]).is_dir() for hierarchy in HIERARCHIES)

    def children(self) -> list["Cgroup"]:
        return [self / entry.name for entry in sorted(self.directory().iterdir()) if entry.is_dir()]

    def walk(self) -> list["Cgroup"]:
        """This cgroup and all below it, parents first."""
        return [self] + [each for child in self.children() for each in child.walk()]

    def pids(self) -> list[int]:
        """The processes in it and below it."""
        return [int(pid) for each in self.walk() for pid in each.read("cgroup.procs").split()]

    def tids(self) -> list[int]:
        return [int(tid) for each in self.walk() for tid in each.read("cgroup.threads" if UNIFIED else "tasks").split()]

    def idle(self) -> bool:
        return self.read("cpu.idle") == "1"

    def weight(self) -> int:
        """cpu.weight on v2, cpu.shares on v1."""
        return int(self.read("cpu.weight" if UNIFIED else "cpu.shares"))

    def quota_us(self) -> int | None:
        """None when unlimited."""
        quota = self.read("cpu.max" if UNIFIED else "cpu.cfs_quota_us").split()[0]
        return None if quota in ("max", "-1") else int(quota)

    def memory_limit_bytes(self) -> int | None:
        """None when unlimited."""
        limit = self.read("memory.max" if UNIFIED else "memory.limit_in_bytes")
        return None if limit == "max" or int(limit) > V1_UNLIMITED_BYTES else int(limit)

    def usage_ns(self) -> int:
        return int(self.read("cpu.stat").split()[1]) * 1000 if UNIFIED else int(self.read("cpuacct.usage"))

    def settings(self) -> dict[str, str]:
        """Every CPU and memory setting in it and below it, to compare before and after."""
        return {f"{each.path}/{name}": each.read(name)
                for each in self.walk() for name in SETTINGS if each.file(name).exists()}

    def make(self) -> "Cgroup":
        for hierarchy in HIERARCHIES:
            directory = hierarchy / self.path[1:]
            if UNIFIED:
                (directory.parent / "cgroup.subtree_control").write_text("+cpu +cpuset +io +memory +pids")
            directory.mkdir()
            if hierarchy.name == "cpuset":  # a v1 cpuset starts out empty
                for name in ("cpuset.cpus", "cpuset.mems"):
                    (directory / name).write_text((directory.parent / name).read_text())
        return self

    def join(self) -> None:
        """Moves the calling process here; made for Popen's preexec_fn."""
        for hierarchy in HIERARCHIES:
            (hierarchy / self.path[1:] / "cgroup.procs").write_text("0")

    def destroy(self) -> None:
        """Kills what runs in it and removes it, with all below it. Only for cgroups that the caller made."""
        assert self.path != "/"
        wait_until(self._try_destroy, f"removal of {self.path}")

    def _try_destroy(self) -> bool:
        directories = [Path(directory) for hierarchy in HIERARCHIES
                       for directory, _, _ in os.walk(hierarchy / self.path[1:], topdown=False)]
        for pid in {pid for directory in directories for pid in (directory / "cgroup.procs").read_text().split()}:
            with contextlib.suppress(ProcessLookupError):
                if pid != "0":  # how v2 lists a process of another PID namespace
                    os.kill(int(pid), signal.SIGKILL)
        for directory in directories:
            directory.rmdir()
        return True
