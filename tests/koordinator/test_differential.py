"""Both agents are given the same pods and settings. The differences must be exactly those that the docs list."""

import json
import os
import sys
from pathlib import Path

import pytest

from labkit import GLEANER, REPO, Lab
from labkit.koordinator import control_plane, koordinator_lab
from labkit.tools import run
from node_state import differences, listed
from record import record
from stages import STAGES

GUEST_TIMEOUT_S = 2400


def on_the_lab(release):
    with koordinator_lab(release) as first, koordinator_lab(release) as second:
        return record([first, second], STAGES, pinned_cpus=1)


def in_the_guest(release):
    run([REPO / "lab/vmrun", "--fetch"], timeout=600)  # the lab has no route out
    env = os.environ | {"GLEANER": str(GLEANER), "GLEANER_GUEST": "1", "VMRUN_TIMEOUT": str(GUEST_TIMEOUT_S)}
    with Lab.up() as lab, control_plane(lab, release):
        done = lab.run(REPO / "lab/vmrun", "--net", sys.executable, Path(__file__).with_name("record_in_guest.py"),
                       lab.dir, *release, env=env, timeout=GUEST_TIMEOUT_S + 60)
    return json.loads(done.stdout)


@pytest.fixture(scope="module", params=["lab", "guest"])
def where(request):
    return request.param


@pytest.fixture(scope="module")
def states(release, where):
    recorded = {"lab": on_the_lab, "guest": in_the_guest}[where](release)
    if directory := os.environ.get("KOORDINATOR_RECORDS"):
        Path(directory, f"{where}.json").write_text(json.dumps(recorded, indent=1))
    return recorded


def test_every_difference_is_listed(states, where):
    rows = listed(where)
    unlisted = [str(each) for each in differences(*states) if not any(row.covers(each) for row in rows)]
    assert not unlisted, "\n".join(unlisted)


def test_every_listed_difference_exists(states, where):
    found = differences(*states)
    assert [row.pattern for row in listed(where) if not any(map(row.covers, found))] == []
