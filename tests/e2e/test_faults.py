"""Each fault once; or, with GLEANER_FAULT_MINUTES set, all of them again and again: see docs/reliability.md."""

import contextlib
import os
import statistics
import time
from random import Random

import pytest

from faults import kinds
from faults.scene import QUOTA, Scene
from labkit import UNIFIED, RealNode

MINUTES = float(os.environ.get("GLEANER_FAULT_MINUTES", 0))
SEED = int(os.environ.get("GLEANER_FAULT_SEED", 1))


@pytest.fixture(scope="module")
def scene(node_lab):
    with RealNode(node_lab) as node, Scene(node) as made:
        with made.explaining():
            made.set_up()
        yield made


def inflict(scene, fault, random, seconds):
    """Returns how long it took, from the fault's end, until all was well."""
    with scene.explaining():
        fault(scene, random, seconds)
        ended = time.monotonic()
        scene.wait_well()
        recovery_s = time.monotonic() - ended
        scene.referee.verdict()
        return recovery_s


def test_the_referee_sees_a_throttled_service(scene):
    scene.referee.verdict()
    cgroup = scene.services[0].cgroup
    cgroup.write(QUOTA, 50_000)
    try:
        with pytest.raises(AssertionError, match="services are not touched"):
            scene.referee.verdict()
    finally:
        cgroup.write(QUOTA, "max" if UNIFIED else -1)
        scene.referee.start_afresh()


@pytest.mark.parametrize("fault", kinds.SHORT, ids=lambda fault: fault.__name__)
def test_once(scene, fault):
    inflict(scene, fault, Random(SEED), 0)


def shuffled_rounds(random):
    while True:
        yield from random.sample(kinds.ALL, len(kinds.ALL))


def summarise(scene, recoveries, failures, minutes):
    print("\n| Fault | Passed | Recovery, median | worst |\n|---|---|---|---|")
    for name, times in sorted(recoveries.items()):
        print(f"| `{name}` | {len(times)} | {statistics.median(times):.1f} s | {max(times):.1f} s |")
    print(f"{minutes:.0f} minutes, seed {SEED}: {sum(map(len, recoveries.values()))} faults passed and "
          f"{len(failures)} failed; {len(scene.node.agents)} agents; rounds of checks: {dict(scene.referee.rounds)}",
          flush=True)


def endure(scene):
    random, recoveries, failures = Random(SEED), {}, []
    rounds, began = shuffled_rounds(random), time.monotonic()
    try:
        while time.monotonic() - began < MINUTES * 60:
            fault, seconds = next(rounds), random.choice([0.5, 2, 5, 15])
            heading = f"{time.monotonic() - began:6.0f} s  {fault.__name__}, for {seconds} s"
            try:
                recovery_s = inflict(scene, fault, random, seconds)
            except Exception as error:  # the rest of the run is still worth having
                failures.append(f"{heading}: FAILED: {error!r}")
                print(failures[-1], flush=True)
                with contextlib.suppress(AssertionError, OSError):
                    scene.replace_holders()
                scene.referee.start_afresh()
            else:
                recoveries.setdefault(fault.__name__, []).append(recovery_s)
                print(f"{heading}: well after {recovery_s:.1f} s", flush=True)
    finally:
        summarise(scene, recoveries, failures, (time.monotonic() - began) / 60)
    assert not failures


if MINUTES:
    test_endurance = endure
