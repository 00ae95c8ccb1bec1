"""Runs these tests' scripts on Debian's own kernels, in virtual time, where figures do not depend on this machine."""

from pathlib import Path

import pytest

from labkit import vtime

OLD, NEW = "6.12", "7.3.8"  # without sched_ext, and with it
OTHER, BATCH, IDLE, EXT = "0", "3", "5", "7"
NO_BUDGET = """'{"gleaner": {"features": {"BECPUSuppress": false}}}'"""


def boot(kernel, script, tools=(), **options):
    helpers = Path(__file__).with_name("helpers.sh").read_text()
    return vtime.boot(kernel, helpers + script, tools=("setpriv", *tools), timeout=1500, **options)


def about(*millicores):
    return pytest.approx(list(millicores), rel=0.1, abs=10)
