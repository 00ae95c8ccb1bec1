"""`gleaner run --pid`, on processes that the tests start. tests/guest/test_run_v2.py has cgroup v2 and --unit."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from e2e.holding import yields
from e2e.test_run_cgroup import MEMORY_LIMIT, QUOTA, cgroup_of, outermost, own_cgroup  # noqa: F401
from labkit import GLEANER, UNIFIED, gleaner, wait_until
from labkit.tools import run

# Each line of input is a statement, whose value is printed. What it starts ends when it does.
WORKER = """
import os, subprocess, sys, threading
def thread():
    started = threading.Thread(target=threading.Event().wait, daemon=True)
    started.start()
    return started.native_id
children = []
def child(*wrapper):
    children.append(subprocess.Popen([*wrapper, "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
    children[-1].stdin.write(b"x")
    children[-1].stdout.read(1)
    return children[-1].pid
for line in sys.stdin:
    print(eval(line), flush=True)
"""


class Worker:
    def __init__(self, cgroup, wrapper=()):
        self.process = subprocess.Popen([*wrapper, "/usr/bin/python3", "-c", WORKER], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True, preexec_fn=cgroup.join)
        self.pid = self.ask("os.getpid()")

    def ask(self, statement):
        print(statement, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())


class Adopter:
    def __init__(self, log_path, *args):
        self.log = log_path.read_text
        with log_path.open("w") as log:
            self.process = subprocess.Popen([GLEANER, "run", *map(str, args)], stderr=log)
        wait_until(lambda: "stop gleaner" in self.log() or self.process.poll() is not None, "the adoption")
        assert self.process.poll() is None, self.log()

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        assert self.process.wait(240) == 0, self.log()

    def kill_with_its_guard(self):
        pid = self.process.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child), signal.SIGKILL)
        self.process.kill()
        self.process.wait()


def settings(tid):
    """Everything about a thread that an adoption could change."""
    return {"policy": os.sched_getscheduler(tid), "nice": os.getpriority(os.PRIO_PROCESS, tid),
            "cpus": os.sched_getaffinity(tid), "io": run(["ionice", "-p", tid]).stdout.strip(),
            "oom": int(Path(f"/proc/{tid}/oom_score_adj").read_text()),
            "cgroups": Path(f"/proc/{tid}/cgroup").read_text()}


def is_batch(tid):
    now = settings(tid)
    return yields(tid) and now["io"] == "idle" and now["oom"] == 1000


@pytest.fixture
def work(own_cgroup):  # noqa: F811
    workers = []

    def work(cgroup=own_cgroup, wrapper=()):
        workers.append(Worker(cgroup, wrapper))
        return workers[-1]

    yield work
    for worker in workers:
        worker.process.communicate(timeout=240)


@pytest.fixture
def adopt(tmp_path):
    adopters = []

    def adopt(*args):
        adopters.append(Adopter(tmp_path / f"log{len(adopters)}", *args))
        return adopters[-1]

    yield adopt
    for adopter in adopters:
        adopter.process.terminate()
        adopter.process.wait(240)


def test_a_process_and_its_descendants_yield_and_get_everything_back(work, adopt):
    worker, bystander = work(wrapper=["ionice", "-c2", "-n6", "choom", "-n", "100", "--"]), work()
    tids = [worker.pid, worker.ask("thread()"), worker.ask("child('chrt', '--batch', '0', 'taskset', '1')"),
            worker.ask("child('chrt', '--reset-on-fork', '--other', '0', 'nice', 'ionice', '-c3')"),
            worker.ask("child('chrt', '--idle', '0', 'choom', '-n', '1000', '--')")]
    before, untouched = list(map(settings, tids)), settings(bystander.pid)

    adopter = adopt("--pid", worker.pid)
    cgroup = outermost(cgroup_of(worker.pid))
    born = [worker.ask("thread()"), worker.ask("child()")]
    assert cgroup.idle() and set(cgroup.tids()) == {*tids, *born}
    assert all(map(is_batch, tids + born))
    assert os.sched_getaffinity(tids[2]) == {0} and settings(bystander.pid) == untouched

    adopter.stop()
    assert list(map(settings, tids)) == before and list(map(settings, born)) == [before[0]] * 2
    assert not cgroup.exists() and "nothing was left" in gleaner("run", "--release").stderr


@pytest.mark.parametrize("name", ["INT", "HUP", "QUIT", "USR1"])
def test_any_signal_releases_and_none_reaches_the_process(work, adopt, name):
    worker = work()
    before = settings(worker.pid)
    adopt("--pid", worker.pid).stop(signal.Signals[f"SIG{name}"])
    assert worker.ask("1") == 1 and settings(worker.pid) == before


def test_when_the_process_ends_its_children_are_released_and_live_on(work, adopt):
    worker = work()
    orphan = worker.ask("subprocess.Popen(['sleep', '600'], stdin=-3, stdout=-3).pid")
    before = settings(orphan)
    adopter = adopt("--pid", worker.pid)
    assert is_batch(orphan)
    worker.process.kill()
    assert adopter.process.wait(240) == 0 and "it has ended" in adopter.log()
    assert settings(orphan) == before


def test_after_kill_9_the_guard_puts_everything_back(work, adopt):
    worker = work()
    before = settings(worker.pid)
    adopter = adopt("--pid", worker.pid)
    cgroup = outermost(cgroup_of(worker.pid))
    adopter.process.kill()
    wait_until(lambda: not cgroup.exists(), "the cgroup to go")
    assert settings(worker.pid) == before


@pytest.mark.alone  # any other run would do the releasing
@pytest.mark.parametrize("args", [["--release"], ["true"]])
def test_with_the_guard_killed_too_the_next_run_puts_everything_back(work, adopt, args):
    worker = work()
    before = settings(worker.pid)
    adopt("--pid", worker.pid).kill_with_its_guard()
    cgroup, born = outermost(cgroup_of(worker.pid)), worker.ask("child()")
    assert is_batch(worker.pid)
    wait_until(lambda: "is back as it was" in gleaner("run", *args).stderr, "the guard's lock to come free")
    assert settings(worker.pid) == settings(born) == before and not cgroup.exists()


@pytest.mark.alone
def test_a_process_that_got_the_id_of_an_adopted_one_is_left_alone(own_cgroup):  # noqa: F811
    script = """
        sleep 600 & first=$!
        "$0" run --pid $first 2>/dev/null & adopter=$!
        until [ "$(ionice -p $first)" = idle ]; do sleep 0.05; done
        kill -9 $(cat /proc/$adopter/task/$adopter/children) $adopter; wait $adopter
        kill $first; wait $first; sleep 0.05
        echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
        ionice -c3 chrt --idle 0 sleep 600 & second=$!
        until "$0" run --release 2>&1 | grep -q 'is back'; do sleep 0.05; done
        echo $((second - first)) $(ionice -p $second) $(chrt -p $second | grep -o 'SCHED_[A-Z]*')
    """
    done = run(["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script, GLEANER],
               preexec_fn=own_cgroup.join)
    assert done.stdout == "0 idle SCHED_IDLE\n"


def test_the_limits_of_an_adopted_process_still_hold(own_cgroup, work, adopt):  # noqa: F811
    own_cgroup.write(QUOTA, 30000)
    worker = work()
    before = own_cgroup.settings()
    adopter = adopt("--pid", worker.pid)
    twin = outermost(cgroup_of(worker.pid))
    assert twin != own_cgroup and twin.idle() and twin.quota_us() <= 30000
    adopter.stop()
    assert not twin.exists()

    own_cgroup.write(MEMORY_LIMIT, 256 << 20)
    adopter = adopt("--pid", worker.pid)
    assert cgroup_of(worker.pid, "memory") == own_cgroup and is_batch(worker.pid)
    assert ("stays in its cgroup, as its cgroup has a memory limit" in adopter.log()) == UNIFIED
    adopter.stop()
    own_cgroup.write(MEMORY_LIMIT, "max" if UNIFIED else -1)
    assert own_cgroup.settings() == before


def test_if_its_cgroup_is_removed_meanwhile_it_goes_back_below_the_parent(own_cgroup, work, adopt):  # noqa: F811
    inner = (own_cgroup / "inner").make()
    worker = work(inner)
    adopter = adopt("--pid", worker.pid)
    inner.directory().rmdir()
    adopter.stop()
    assert cgroup_of(worker.pid) == (own_cgroup / "gleaner-released" if UNIFIED else own_cgroup)
    assert "is gone" in adopter.log()


def refusal(*args):
    return gleaner("run", *args, status=125).stderr


def test_nothing_is_adopted_twice(work, adopt):
    worker = work()
    child = worker.ask("child()")
    adopt("--pid", worker.pid)
    assert "`gleaner run` already" in refusal("--pid", worker.pid)
    assert "`gleaner run` already" in refusal("--pid", child)


def test_pods_containers_threads_and_daemons_are_refused(own_cgroup, work, tmp_path):  # noqa: F811
    pod, worker = work((own_cgroup / "kubepods").make()), work()
    container = worker.ask("child('unshare', '--pid', '--fork')")
    inside = Path(f"/proc/{container}/task/{container}/children").read_text().strip()
    before = settings(worker.pid)
    assert "Kubernetes pod" in refusal("--pid", pod.pid)
    assert "in a container" in refusal("--pid", inside)
    assert "id of a thread" in refusal("--pid", worker.ask("thread()"))
    assert "--memory needs a command or --unit" in refusal("--pid", worker.pid, "--memory", "1Gi")
    with subprocess.Popen([shutil.copy("/bin/cat", tmp_path / "kubelet")], stdin=subprocess.PIPE) as kubelet:
        assert "Kubernetes depends on" in refusal("--pid", kubelet.pid)
        kubelet.kill()
        os.waitid(os.P_PID, kubelet.pid, os.WEXITED | os.WNOWAIT)
        assert "has ended" in refusal("--pid", kubelet.pid)
    assert settings(worker.pid) == before


@pytest.mark.parametrize("pid, message", [(1, "is the init process"), (30000, "no such process")])
def test_init_and_unused_ids_are_refused(own_cgroup, pid, message):  # noqa: F811
    """In a PID namespace of its own, so that nothing of the host's is at stake."""
    done = run(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", '"$@"; exit', "sh", GLEANER, "run", "--pid",
                pid], status=125)
    assert message in done.stderr
