"""Fixtures for the end-to-end and guest tests. The helpers behind them are in lab/labkit."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from labkit import Lab, RealNode, SimulatedNode
from labkit.koordinator import OPTIONS as KOORDINATOR_OPTIONS
from labkit.tools import IN_GUEST, SANITIZER_EXIT

# A BPF program acts on the whole machine, so only a guest's tests may load one.
os.environ["GLEANER_NO_BPF"] = "" if IN_GUEST else "1"


def pytest_addoption(parser):
    for option, (variable, meaning) in KOORDINATOR_OPTIONS.items():
        parser.addoption(option, metavar="DIR", help=f"for tests/koordinator: {meaning} (default: ${variable})")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"keep_node", "node_lab"} & set(item.fixturenames):
            item.add_marker("node")
        if "node_lab" in item.fixturenames:
            item.add_marker("kubelet")
        if item.get_closest_marker("slow") and not os.environ.get("GLEANER_SLOW_TESTS"):
            item.add_marker(pytest.mark.skip(reason="needs GLEANER_SLOW_TESTS=1"))


@pytest.fixture(scope="session")
def sanitizer_reports():
    """Where any sanitized process of this run writes its report, whoever reads its stderr."""
    with tempfile.TemporaryDirectory(prefix="sanitizer.") as directory:
        os.chmod(directory, 0o1777)
        # GCC's UBSan ignores log_path beside ASan, so it aborts and ASan reports that.
        options = f"log_path={directory}/report:exitcode={SANITIZER_EXIT}"
        os.environ["ASAN_OPTIONS"] = f"{options}:handle_abort=1"
        os.environ["UBSAN_OPTIONS"] = f"{options}:halt_on_error=1:abort_on_error=1:print_stacktrace=1"
        yield Path(directory)


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_reports):
    yield
    text = ""
    for report in sanitizer_reports.iterdir():
        text += report.read_text(errors="replace")
        report.unlink()
    assert not text, text


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Shows the agents' logs beside a failure."""
    report = (yield).get_result()
    if report.failed and report.when == "call":
        for node in getattr(item, "nodes", []):
            report.sections += [(f"agent on {node.name}", agent.log()[-8000:]) for agent in node.agents]


def running_or_new(variable, **options):
    directory = os.environ.get(variable)
    return contextlib.nullcontext(Lab(Path(directory))) if directory else Lab.up(**options)


@pytest.fixture(scope="session")
def node_lab(sanitizer_reports):
    """The shared lab with a kubelet; GLEANER_NODE_LAB names one that is already up."""
    with running_or_new("GLEANER_NODE_LAB", node=True) as lab:
        yield lab


@pytest.fixture(scope="session")
def api_lab(sanitizer_reports):
    """The shared lab without a kubelet; GLEANER_API_LAB names one that is already up."""
    with running_or_new("GLEANER_API_LAB") as lab:
        yield lab


@pytest.fixture(scope="session")
def joined_lab(api_lab):
    """A second such cluster on api_lab's network; GLEANER_JOINED_LAB names one that is already up."""
    with running_or_new("GLEANER_JOINED_LAB", join=api_lab) as lab:
        yield lab


@pytest.fixture
def cluster(api_lab):
    """api_lab, emptied after the test."""
    yield api_lab
    api_lab.wipe()


@pytest.fixture
def second_cluster(joined_lab):
    """joined_lab, emptied after the test."""
    yield joined_lab
    joined_lab.wipe()


@pytest.fixture
def keep_node(request):
    """Keeps a Node until the test ends."""
    request.node.nodes = []
    with contextlib.ExitStack() as stack:
        def keep(node):
            request.node.nodes.append(node)
            return stack.enter_context(node)

        yield keep


@pytest.fixture
def node(node_lab, keep_node):
    """The real node. After the test its agents are stopped, its pods deleted and `gleaner reset` is run."""
    return keep_node(RealNode(node_lab))


@pytest.fixture
def make_sim_node(api_lab, keep_node):
    """Makes simulated nodes; takes SimulatedNode's options."""
    return lambda **options: keep_node(SimulatedNode(api_lab, **options))


@pytest.fixture
def sim_node(make_sim_node):
    return make_sim_node()
