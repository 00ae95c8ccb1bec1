"""Each directory of tests/job-cases is a manifest, snapshots, and in expected.json what a command must say of them.

`exit` is its status, and `replicas`, where given, the first cluster's exact count. `why` has the arithmetic, and
`source` says whether a real kube-scheduler bound that count or it was worked out.
"""

import json
from pathlib import Path

import pytest

from labkit import REPO, gleaner

CASES = REPO / "tests/job-cases"


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir()))
def test_case(case):
    expected = json.loads((CASES / case / "expected.json").read_text())
    snapshots = [f"--snapshot={Path(name).stem}={CASES / case / name}" for name in expected["snapshots"]]
    done = gleaner(expected["command"], "-f", CASES / case / "workload.yaml", *snapshots, "-o", "json",
                   status=expected["exit"])
    if "replicas" in expected:
        found = json.loads(done.stdout)["workloads"][0]["clusters"][0]
        assert (found["additionalReplicas"], found["accuracy"]) == (expected["replicas"], "exact"), expected["why"]
