"""Finding programs, running gleaner, and waiting."""

import os
import shutil
import signal
import subprocess
import time
import unittest
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")
Json = dict[str, Any]
Arg = str | int | Path

REPO = Path(__file__).resolve().parents[2]
RELEASE = REPO / "build/gleaner"
GLEANER = Path(os.environ.get("GLEANER", RELEASE)).resolve()  # the binary under test
IN_GUEST = "GLEANER_GUEST" in os.environ
# Only a guest loads BPF programs, unless whoever runs a benchmark sets this to "".
os.environ.setdefault("GLEANER_NO_BPF", "" if IN_GUEST else "1")
PATIENCE = 4 if IN_GUEST else 1  # every deadline is this many times longer
SANITIZER_EXIT = 99

# A test or benchmark that is terminated takes its labs and cgroups down, as on Ctrl-C.
signal.signal(signal.SIGTERM, signal.default_int_handler)


def unavailable(reason: str) -> NoReturn:
    """Skips the test, except in CI, where nothing may go untested."""
    if os.environ.get("CI") == "true":
        raise RuntimeError(reason)
    raise unittest.SkipTest(reason)


def require_tool(name: str) -> str:
    """The path of a program that the test cannot do without."""
    return shutil.which(name) or unavailable(f"{name} is not on PATH")


def require_root() -> None:
    if os.geteuid() != 0:
        unavailable("needs root")


def run(argv: Sequence[Arg], status: int | None = 0, timeout: float = 120,
        **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs to the end, capturing text. The exit status must be `status`, unless that is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    words = [str(word) for word in argv]
    done = subprocess.run(words, capture_output=True, text=True, timeout=timeout * PATIENCE, **options)
    if done.returncode == SANITIZER_EXIT or status not in (None, done.returncode):
        raise AssertionError(f"{' '.join(words)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def gleaner(*args: Arg, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs the binary under test; takes the options of run()."""
    return run([GLEANER, *args], **options)


def wait_until(condition: Callable[[], T | None], what: str = "a condition", timeout: float = 60,
               interval: float = 0.05) -> T:
    """The first true value of condition(). A missing file, key or listener counts as "not yet"."""
    deadline = time.monotonic() + timeout * PATIENCE
    while True:
        last: object
        try:
            last = value = condition()
            if value:
                return value
        except (OSError, LookupError) as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}; last saw {last!r}")
        time.sleep(interval * PATIENCE)


def holds(condition: Callable[[], object], what: str, seconds: float) -> None:
    """Checks that condition() stays true for a while."""
    end = time.monotonic() + seconds
    while condition():
        if time.monotonic() > end:
            return
        time.sleep(0.1)
    raise AssertionError(f"no longer true: {what}")
