"""What `gleaner run` does to its command's cgroup. tests/guest/test_run_v2.py runs the same on cgroup v2."""

import json
import os
import re
import secrets
import select
import signal
import subprocess
from pathlib import Path

import pytest

from e2e.holding import yields
from labkit import GLEANER, UNIFIED, Cgroup, gleaner, require_root, wait_until
from labkit.cgroup import CGROUPFS
from labkit.tools import IN_GUEST

SPIN = "while :; do :; done"
QUOTA = "cpu.max" if UNIFIED else "cpu.cfs_quota_us"
MEMORY_LIMIT = "memory.max" if UNIFIED else "memory.limit_in_bytes"
NO_BPF = {"gleaner": {"isolation": "cpuIdle"}}  # the preempt program needs a thread on each CPU
FORK_ALL = """
import sys, threading
made = 0
try:
    while made < 100:
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        made += 1
except RuntimeError:
    pass
print(made, flush=True)
sys.stdin.read()
"""


def hog(mib):
    """A command that takes this much memory, prints the number, and holds it until its input ends."""
    return f"/usr/bin/python3 -uc 'import sys; held = b\"x\" * ({mib} << 20); print({mib}); sys.stdin.read()'"


def limit_memory(cgroup, limit_bytes):
    cgroup.write(MEMORY_LIMIT, limit_bytes)
    swap, value = ("memory.swap.max", 0) if UNIFIED else ("memory.memsw.limit_in_bytes", limit_bytes)
    if cgroup.file(swap).exists():
        cgroup.write(swap, value)


def cgroup_of(pid, controller="cpu"):
    lines = [line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines()]
    return next(Cgroup(path) for _, names, path in lines if UNIFIED or controller in names.split(","))


def outermost(cgroup):
    return Cgroup("/" + cgroup.path.split("/")[1])


class Run:
    """A shell script under `gleaner run --verbose`. Unless it does not get that far, it ends when its input does."""

    def __init__(self, directory, script="", config=None, flags=(), **options):
        config_path, self.log_path = directory / "config", directory / "log"
        config_path.write_text(json.dumps(config or {}))
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [GLEANER, "run", "-v", "--config", config_path, *flags, "sh", "-c", f"echo $$; {script}\ncat"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True, **options)
        self.pid = self.number()
        self.cgroup = Cgroup("/" + re.search(r"running in cgroup (\S+)", self.log())[1])

    def number(self):
        return int(self.process.stdout.readline())

    def memory(self):
        """On cgroup v1 its path may differ from that of `cgroup`."""
        return Cgroup(cgroup_of(self.pid, "memory").path.removesuffix("/command"))

    def log(self):
        return self.log_path.read_text()

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(240)


@pytest.fixture
def own_cgroup():
    require_root()
    cgroup = Cgroup(f"/test{secrets.token_hex(4)}").make()
    yield cgroup
    cgroup.destroy()


@pytest.fixture
def start(tmp_path):
    require_root()
    runs = []

    def start(*args, **options):
        directory = tmp_path / str(len(runs))
        directory.mkdir()
        runs.append(Run(directory, *args, **options))
        return runs[-1]

    yield start
    for run in runs:
        run.process.terminate()
        run.finish()
        assert not run.cgroup.exists()


def test_the_command_and_its_children_are_idle_capped_and_first_to_be_killed(start):
    run = start("sleep 600 & echo $!; trap 'kill $!; wait; exit' TERM; read line; kill $!; wait")
    child = run.number()
    assert {run.pid, child} <= set(run.cgroup.pids()) and run.process.pid not in run.cgroup.pids()
    assert run.cgroup.idle()
    assert yields(child)
    assert Path(f"/proc/{child}/oom_score_adj").read_text() == "1000\n"
    assert run.memory().memory_limit_bytes() < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert run.finish() == 0


def test_a_run_inside_a_run_stays_in_its_cgroup(start):
    run = start(f"{GLEANER} run grep -o 'gleaner-run-[0-9]*' /proc/self/cgroup | cut -d- -f3")
    assert run.number() == run.process.pid


def test_after_kill_9_the_command_dies_and_the_next_run_clears_up_only_that(start):
    living, killed = start(), start("sleep 600 & echo $!; wait")
    orphan = os.pidfd_open(killed.number())
    killed.process.kill()
    killed.finish()
    wait_until(lambda: not killed.cgroup.exists() or killed.pid not in killed.cgroup.pids(), "the command to die")
    wait_until(lambda: gleaner("run", "true") and not killed.cgroup.exists(), "the cgroup to go")
    assert select.select([orphan], [], [], 60)[0]
    os.close(orphan)
    assert living.pid in living.cgroup.pids()


def test_cgroups_that_the_command_made_go_too(start):
    run = start()
    (run.cgroup.directory() / "command/own/deeper").mkdir(parents=True)
    assert run.finish() == 0
    assert not run.cgroup.exists()


def test_the_limits_of_the_calling_cgroup_come_along(own_cgroup, start):
    inner = (own_cgroup / "inner").make()
    own_cgroup.write(QUOTA, 70000)
    inner.write(MEMORY_LIMIT, 512 << 20)
    inner.write("cpuset.cpus", "0")
    run = start(config={"resourceUsedThresholdWithBE": {"enable": False}}, preexec_fn=inner.join)
    assert run.cgroup.quota_us() <= 70000 and run.memory().memory_limit_bytes() == 512 << 20
    assert outermost(run.cgroup).idle()
    assert os.sched_getaffinity(run.pid) == {0}
    assert run.finish() == 0 and "WARN" not in run.log().upper()
    assert not outermost(run.cgroup).exists() and not any(inner.directory("memory").glob("gleaner-*"))


def test_runs_share_their_callers_memory_limit(own_cgroup, start):
    limit_memory(own_cgroup, 256 << 20)
    runs = [start(f"read go; exec {hog(130)}", preexec_fn=own_cgroup.join) for _ in range(2)]
    for run in runs:
        run.process.stdin.write("go\n")
        run.process.stdin.flush()
    [killed] = wait_until(lambda: [run for run in runs if run.process.poll() is not None], "a run to be killed")
    assert killed.process.returncode == -signal.SIGKILL
    assert "for want of memory; the calling cgroup and its runs share 256.0 MiB" in killed.log()
    [survivor] = [run for run in runs if run is not killed]
    assert survivor.number() == 130 and survivor.finish() == 0


def test_runs_get_what_their_caller_leaves_of_its_cpu_quota(own_cgroup, start):
    quota_us = 80000 if IN_GUEST else 20000  # an emulated Gleaner needs much of the smaller one itself
    own_cgroup.write(QUOTA, quota_us)
    first, second = (start(config=NO_BPF, preexec_fn=own_cgroup.join) for _ in range(2))
    twin = outermost(first.cgroup)
    assert twin == outermost(second.cgroup) and twin != first.cgroup
    wait_until(lambda: 0.6 * quota_us <= twin.quota_us() <= quota_us, "most of the quota")
    with subprocess.Popen(["sh", "-c", SPIN], preexec_fn=own_cgroup.join) as caller:
        try:
            wait_until(lambda: twin.quota_us() <= 0.4 * quota_us, "the runs to give way")
        finally:
            caller.kill()
    assert first.finish() == 0 and twin.idle()
    wait_until(lambda: twin.quota_us() >= 0.6 * quota_us, "the quota to come back")
    assert "could not" not in first.log() + second.log()


def test_runs_share_their_callers_limit_on_tasks(own_cgroup, start):
    if UNIFIED:
        (CGROUPFS / "cgroup.subtree_control").write_text("+pids")
    own_cgroup.write("pids.max", 30)
    script = f"read go; exec /usr/bin/python3 -c '{FORK_ALL}'"
    runs = [start(script, NO_BPF, preexec_fn=own_cgroup.join) for _ in range(2)]
    made = 0
    for run in runs:
        run.process.stdin.write("go\n")
        run.process.stdin.flush()
        made += run.number()
    assert 20 <= made <= 30 - 4  # two Gleaners and their commands


def test_after_kill_9_the_next_run_clears_up_below_a_limited_caller(own_cgroup, start):
    own_cgroup.write(QUOTA, 70000)
    own_cgroup.write(MEMORY_LIMIT, 512 << 20)
    run = start(preexec_fn=own_cgroup.join)
    memory = run.memory()
    run.process.kill()
    run.finish()
    wait_until(lambda: gleaner("run", "true") and not outermost(run.cgroup).exists(), "the cgroups to go")
    assert not memory.exists()


def test_memory_limits_the_command_and_says_when_that_kills():
    require_root()
    assert gleaner("run", "--memory=128Mi", "sh", "-c", hog(20)).stdout == "20\n"
    done = gleaner("run", "--memory=128Mi", "sh", "-c", f"exec {hog(200)}", status=-signal.SIGKILL)
    assert "killed 1 of the command's processes for want of memory; --memory is 128.0 MiB" in done.stderr


def test_memory_does_not_lift_the_callers_limit(own_cgroup, start):
    own_cgroup.write(MEMORY_LIMIT, 256 << 20)
    assert start(flags=["--memory=1Gi"], preexec_fn=own_cgroup.join).memory().memory_limit_bytes() == 256 << 20


def test_cfs_quota_holds_the_command_to_the_threshold(start):
    percent = {"cpuSuppressThresholdPercent": 10, "cpuSuppressMinPercent": 10}
    run = start(config={"resourceUsedThresholdWithBE": {"cpuSuppressPolicy": "cfsQuota", **percent}})
    assert wait_until(run.cgroup.quota_us, "a quota") == os.cpu_count() * 10000


@pytest.mark.alone
def test_the_command_is_stopped_when_the_hosts_memory_passes_the_threshold(start):
    memory = {key: int(kib) for key, kib in re.findall(r"(\w+): +(\d+) kB", Path("/proc/meminfo").read_text())}
    used_pct = 100 - memory["MemAvailable"] * 100 // memory["MemTotal"]
    hog = "trap '' TERM; echo 0; head -c {}K /dev/zero | tail | sleep 600".format(memory["MemTotal"] * 4 // 100)
    run = start(hog, {"gleaner": {"runStopMemoryPercent": used_pct + 1}})
    assert run.process.wait(240) == -signal.SIGKILL  # it ignores SIGTERM
    assert re.search(r"stopping the command: the host uses \d+ of its \d+ MiB", run.log())


@pytest.mark.alone
def test_a_command_that_keeps_a_service_waiting_is_cut(own_cgroup, start):
    run = start(f"exec taskset -c 0 sh -c '{SPIN}'", {"gleaner": {"smtCeiling": False}})
    own_cgroup.write("cpu.idle", 1)  # so that the kernel weighs the service no higher than the command
    service = subprocess.Popen(["taskset", "-c", "0", "sh", "-c", SPIN], preexec_fn=own_cgroup.join)
    wait_until(run.cgroup.quota_us, "a cut")
    wait_until(lambda: "services wait while batch work runs" in run.log(), "the reason")
    service.kill()
    service.wait()
    wait_until(lambda: run.cgroup.quota_us() is None, "the CPU to be given back", timeout=120)
