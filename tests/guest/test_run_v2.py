"""`gleaner run` on cgroup v2 with systemd, and on a kernel without a time slice for each thread."""

import subprocess

from e2e.test_run_cgroup import (  # noqa: F401
    own_cgroup,
    start,
    test_after_kill_9_the_command_dies_and_the_next_run_clears_up_only_that,
    test_the_command_and_its_children_are_idle_capped_and_first_to_be_killed,
    test_the_limits_of_the_calling_cgroup_come_along,
)
from labkit import wait_until


def test_systemd_leaves_the_cgroup_alone_and_smt_sets_a_ceiling(start):  # noqa: F811
    run = start()
    subprocess.run(["systemctl", "daemon-reload"], check=True)
    assert run.cgroup.idle()
    assert wait_until(run.cgroup.quota_us, "a quota") <= 8 * 65000
