"""`gleaner run` on cgroup v2 with systemd, and on a kernel without a time slice for each thread.

GLEANER_SLOW_TESTS=1 adds the cases that take long in an emulator.
"""

import os
import secrets
import subprocess
from pathlib import Path

import pytest

from e2e import test_run_adopt as adopting
from e2e import test_run_cgroup as running
from e2e.test_run_adopt import (  # noqa: F401
    adopt,
    is_batch,
    refusal,
    settings,
    test_the_limits_of_an_adopted_process_still_hold,
    work,
)
from e2e.test_run_cgroup import (  # noqa: F401
    cgroup_of,
    outermost,
    own_cgroup,
    start,
    test_after_kill_9_the_command_dies_and_the_next_run_clears_up_only_that,
    test_the_command_and_its_children_are_idle_capped_and_first_to_be_killed,
    test_the_limits_of_the_calling_cgroup_come_along,
)
from labkit import gleaner, holds, wait_until
from labkit.cgroup import CGROUPFS
from labkit.tools import run

if os.environ.get("GLEANER_SLOW_TESTS"):
    test_memory_is_shared = running.test_runs_share_their_callers_memory_limit
    test_tasks_are_shared = running.test_runs_share_their_callers_limit_on_tasks
    test_cpu_is_shared = running.test_runs_get_what_their_caller_leaves_of_its_cpu_quota
    test_memory_flag = running.test_memory_limits_the_command_and_says_when_that_kills
    test_adoption = adopting.test_a_process_and_its_descendants_yield_and_get_everything_back
    test_removed_home = adopting.test_if_its_cgroup_is_removed_meanwhile_it_goes_back_below_the_parent


class Unit:
    """A service of the test's own, from a unit file."""

    def __init__(self, lines):
        self.name = f"test\\x2d{secrets.token_hex(4)}.service"
        self.file = Path("/run/systemd/system") / self.name
        self.file.write_text("\n".join(["[Unit]", "DefaultDependencies=no", "[Service]", "Slice=-.slice",
                                        "ExecStart=/bin/sleep 3600", *lines, ""]))
        run(["systemctl", "start", self.name])
        self.pid = int(self.show("MainPID")["MainPID"])
        wait_until(lambda: Path(f"/proc/{self.pid}/comm").read_text() == "sleep\n", "the service to start")
        self.cgroup = cgroup_of(self.pid)

    def show(self, names="CPUWeight,CPUQuotaPerSecUSec,MemoryHigh,MemoryMax,NeedDaemonReload,ActiveState"):
        return dict(line.split("=", 1) for line in run(["systemctl", "show", "-p", names, self.name]).stdout.split("\n")
                    if line)


@pytest.fixture
def unit():
    units = []

    def unit(*lines):
        units.append(Unit(lines))
        return units[-1]

    yield unit
    for each in units:
        run(["systemctl", "stop", each.name])
        each.file.unlink()


def test_systemd_leaves_the_cgroup_alone_and_smt_sets_a_ceiling(start):  # noqa: F811
    run = start()
    subprocess.run(["systemctl", "daemon-reload"], check=True)
    assert run.cgroup.idle()
    assert wait_until(run.cgroup.quota_us, "a quota") <= 8 * 65000


def test_a_twin_has_what_the_caller_leaves_of_each_limit(own_cgroup, start):  # noqa: F811
    (CGROUPFS / "cgroup.subtree_control").write_text("+pids")
    limits = {"memory.max": 512 << 20, "memory.high": 400 << 20, "pids.max": 50}
    for name, value in {**limits, "memory.swap.max": 64 << 20}.items():
        own_cgroup.write(name, value)
    twin = outermost(start(preexec_fn=own_cgroup.join).cgroup)
    assert twin.path.startswith("/gleaner-limit-") and int(twin.read("memory.swap.max")) == 64 << 20
    for name, value in limits.items():
        assert value // 2 < int(twin.read(name)) < value, name


def test_a_unit_yields_through_systemd_and_gets_everything_back(unit, adopt):  # noqa: F811
    service = unit("CPUWeight=200", "CPUQuota=70%", "MemoryMax=1G", "IOSchedulingPriority=2", "OOMScoreAdjust=5")
    before = service.show(), settings(service.pid), service.cgroup.settings()
    adopter = adopt("--unit", service.name, "--memory", "256Mi")
    run(["systemctl", "daemon-reload"])
    assert cgroup_of(service.pid) == service.cgroup and is_batch(service.pid)
    assert service.cgroup.idle() and service.cgroup.quota_us() <= 70000
    assert (service.cgroup.read("memory.high"), service.cgroup.memory_limit_bytes()) == (str(256 << 20), 1 << 30)
    assert "`gleaner run` already" in refusal("--unit", service.name)
    adopter.stop()
    assert (service.show(), settings(service.pid), service.cgroup.settings()) == before

    service.file.write_text(service.file.read_text().replace("CPUWeight=200", "CPUWeight=300"))
    run(["systemctl", "daemon-reload"])
    assert service.cgroup.weight() == 300  # nothing of ours overrides the unit's file


@pytest.mark.slow
def test_a_unit_gets_a_budget_and_is_put_back_after_kill_9(unit, adopt):  # noqa: F811
    service = unit()
    before = service.show(), settings(service.pid)
    adopter = adopt("--unit", service.name)
    wait_until(service.cgroup.quota_us, "the ceiling for SMT")
    assert service.show()["CPUQuotaPerSecUSec"] != "infinity"
    adopter.process.kill()
    wait_until(lambda: "is back as it was" in adopter.log(), "the guard")
    assert (service.show(), settings(service.pid)) == before


@pytest.mark.slow
def test_a_quota_that_is_set_meanwhile_becomes_the_units_own(unit, adopt):  # noqa: F811
    service = unit("CPUQuota=70%")
    adopter = adopt("--unit", service.name)
    run(["systemctl", "set-property", "--runtime", service.name, "CPUQuota=20%"])
    holds(lambda: service.cgroup.quota_us() <= 20000, "the new quota", 5)
    adopter.stop()
    run(["systemctl", "daemon-reload"])
    assert service.cgroup.quota_us() == 20000


@pytest.mark.slow
def test_a_unit_that_stops_is_released_and_starts_again_as_it_was(unit, adopt):  # noqa: F811
    service = unit("CPUWeight=50")
    run(["systemctl", "set-property", "--runtime", service.name, "CPUWeight=60"])
    before = service.show()
    adopter = adopt("--unit", service.name)
    run(["systemctl", "stop", service.name])
    assert adopter.process.wait(240) == 0 and "it has stopped" in adopter.log()
    assert "is not running" in refusal("--unit", service.name)
    run(["systemctl", "start", service.name])
    assert service.show() == before


@pytest.mark.slow
def test_a_process_of_a_unit_is_never_taken_out_of_it(unit, adopt):  # noqa: F811
    service = unit()
    before = settings(service.pid)
    adopter = adopt("--pid", service.pid)
    assert is_batch(service.pid) and cgroup_of(service.pid) == service.cgroup
    assert "all of which --unit can adopt" in adopter.log()
    assert "`gleaner run` already" in refusal("--unit", service.name)
    adopter.stop()
    assert settings(service.pid) == before


@pytest.mark.slow
def test_a_login_session_can_spare_a_process_but_not_its_last(own_cgroup, work, adopt):  # noqa: F811
    session = (own_cgroup / "session-7.scope").make()
    worker = work(session)
    adopter = adopt("--pid", worker.pid)
    assert cgroup_of(worker.pid) == session
    adopter.stop()
    work(session)
    adopt("--pid", worker.pid)
    assert outermost(cgroup_of(worker.pid)).idle()


@pytest.mark.slow
def test_a_filter_is_never_left_in_silence(unit, work, adopt):  # noqa: F811
    cgroup = unit("DevicePolicy=closed").cgroup
    assert "has a device or network filter" in gleaner("run", "true", preexec_fn=cgroup.join).stderr
    assert "its cgroup has a device or network filter" in adopt("--pid", work(cgroup).pid).log()


@pytest.mark.slow
@pytest.mark.parametrize("args, message", [
    (["--pid", "2"], "is a kernel thread"),
    (["--unit", "init.scope"], "is the init process"),
    (["--unit=-.slice"], "is a kernel thread"),
    (["--unit", "vmrun"], "is a Gleaner"),
    (["--unit", "no-such"], "there is no unit no-such.service"),
    (["--unit", "test*"], "not the name of one unit"),
    (["--unit", "1"], "use --pid"),
])
def test_the_guests_own_parts_are_refused(args, message):
    assert message in refusal(*args)
