"""gleaner savings and the dashboard over two days of made-up history, in a real Prometheus."""

import csv
import io
import json
import os
import re

import pytest
import yaml

from labkit import gleaner, require_tool
from labkit.tools import run
from prometheus_kit import Prometheus
from scripted_server import ScriptedServer, make_certificate

START, HOUR, STEP, GIB = 1772323200, 3600, 120, 1 << 30  # 2026-03-01
PERIOD = ["--period", "2d", "--end", "2026-03-03"]
PRICES = ["--cpu-price", "0.5", "--memory-price", "0.125"]  # so a core and its 4 GiB cost 1 an hour


class History:
    """Times are hours from START. Each core goes with 4 GiB."""

    def __init__(self):
        self.lines = []

    def series(self, name, labels, first, last, value):
        # One replica is away for six hours, and both for an hour around midnight.
        for replica, gaps in (("0", [(3, 9), (23.5, 24.5)]), ("1", [(23.5, 24.5)])):
            text = ",".join(f"{key}={json.dumps(str(each))}"
                            for key, each in {"cluster": "prod", **labels, "replica": replica}.items())
            for second in range(round(first * HOUR), round(last * HOUR) + 1, STEP):
                if not any(begin < second / HOUR < end for begin, end in gaps):
                    self.lines.append((second, f"{name}{{{text}}} {value(second / HOUR)} {START + second}\n"))

    def account(self, labels, since, last, first=None, busy_until=99, **cores):
        labels = {**labels, "since": round(START + since * HOUR)}
        first = max(since, -1) if first is None else first

        def counter(name, rate, **more):
            self.series(f"gleaner_accounted_{name}_total", labels | more, first, last,
                        lambda hour: rate * (min(hour, busy_until) - since) * HOUR)

        for kind, amount in cores.items():
            counter("cpu_seconds", amount, kind=kind)
            counter("memory_byte_seconds", amount * 4 * GIB, kind=kind)
        if "allocatable" in cores:
            counter("seconds", 1, dry_run=str(labels["node"] == "brief").lower())

    def write(self, directory):
        (directory / "history").write_text("".join(line for _, line in sorted(self.lines)) + "# EOF\n")
        run([require_tool("promtool"), "tsdb", "create-blocks-from", "--max-block-duration=200h", "openmetrics",
             directory / "history", directory / "data"])


@pytest.fixture(scope="module")
def prometheus(api_lab, tmp_path_factory):
    history, directory = History(), tmp_path_factory.mktemp("history")
    steady = {"node": "steady", "node_pool": "web"}
    # Its agent is much older than the period, and is down from hour 30 to hour 36.
    for since, last in ((-500, 30), (36, 49)):
        history.account(steady, since, last, allocatable=16, offered=10)
        history.account(steady | {"pod_namespace": "etl"}, since, last, batch_requested=4, harvested=2, lost=0.5)
    history.series("gleaner_node_label", {"node": "steady", "key": "zone", "value": "=east"}, -1, 49, lambda _: 1)
    # A Job that was over before its series was first scraped.
    history.account(steady | {"pod_namespace": "cron"}, 12, 12.4, first=12.1, busy_until=12.1, harvested=30)
    # A node that lasts twelve hours, in a dry run.
    brief = {"node": "brief", "node_pool": "jobs"}
    history.account(brief, 10, 22, allocatable=8, offered=0)
    history.account(brief | {"pod_namespace": "ml"}, 10, 22, jobs_requested=42, jobs_used=6)
    # An old agent that nobody scraped until hour 42. What it counted before has no known time.
    late = {"node": "late", "node_pool": "web"}
    history.account(late, -900, 49, first=42, allocatable=4, offered=0)
    history.account(late | {"pod_namespace": "shop"}, -900, 49, first=42, services_requested=3, services_used=1)
    history.account({"node": "far", "cluster": "test"}, 40, 41, allocatable=100, offered=0)
    history.write(directory)
    with Prometheus(api_lab, directory, []) as server:
        server.wait_for_data("gleaner_node_label", time=START)
        yield server


def savings(prometheus, *args, **options):
    return prometheus.lab.gleaner("savings", "--prometheus", prometheus.url, *args, **options)


def report_of(prometheus, *args):
    return json.loads(savings(prometheus, "--match", "cluster=prod", *PRICES, *args, "-o", "json").stdout)


def core_hours(report, rows):
    return {f"{row['name']} {figure}": cores * report["hours"] for row in report[rows]
            for figure, cores in row["cpu"].items() if cores}


def test_replicas_gaps_restarts_and_short_series_add_up(prometheus):
    report = report_of(prometheus, *PERIOD)
    assert core_hours(report, "namespaces") == pytest.approx({
        "etl batchRequested": 4 * 42, "etl harvested": 2 * 42, "etl lost": 21, "cron harvested": 3,
        "ml requested": 504, "ml used": 72, "ml jobsRequested": 504, "ml jobsUsed": 72,
        "ml movable": 36,  # the spare offer, 420 - 168, is half of what they request
        "shop requested": 18, "shop used": 6}, rel=1e-3)
    assert core_hours(report, "pools")["web allocatable"] == pytest.approx(16 * 42 + 4 * 6, rel=1e-3)
    assert report["cluster"]["money"] == pytest.approx({"saved": 66, "lost": 21, "movable": 36, "offered": 420})
    assert report["hours"] == pytest.approx(42, rel=0.01)
    assert report["coverage"] == pytest.approx(60 / 66, rel=0.01)
    assert len(report["warnings"]) == 2 and "data for only 87." in report["warnings"][0]
    assert [pool["dryRunNodes"] for pool in report["pools"]] == [0.29, 0]
    everywhere = json.loads(savings(prometheus, *PERIOD, "-o", "json").stdout)
    assert core_hours(everywhere, "pools")[" allocatable"] == pytest.approx(100, rel=1e-3)


def test_the_dashboard_shows_the_same(prometheus):
    variables = {"$node": "steady|brief|late", "$__range": "2d", "$cpu_price": "0.5", "$memory_price": "0.125"}

    def panel(title):
        shown = prometheus.panel(title, variables, time=START + 48 * HOUR)
        return {name: value for name, value in shown.items() if value}

    assert [panel(title)[""] for title in ("Saved", "Lost to evictions", "Could save at most", "Offered")] == (
        pytest.approx([66, 21, 72, 420]))
    report = report_of(prometheus, *PERIOD)
    for rows, title in (("pools", "by pool"), ("namespaces", "by namespace")):
        expected = {name: value for name, value in core_hours(report, rows).items()
                    if name.split()[1] in ("requested", "used", "offered", "harvested", "lost")}
        assert panel(f"Core-hours {title}") == pytest.approx(expected, rel=1e-3)
        expected = {name: 4 * each for name, each in expected.items()}
        assert panel(f"GiB-hours {title}") == pytest.approx(expected, rel=1e-3)


def test_nodes_are_grouped_by_any_label(prometheus):
    pools = core_hours(report_of(prometheus, *PERIOD, "--pool-label", "zone"), "pools")
    assert (pools["=east allocatable"], pools[" allocatable"]) == pytest.approx((16 * 42, 96 + 24), rel=1e-3)
    assert "no agent reports the node label" in report_of(prometheus, *PERIOD, "--pool-label", 'zo"ne')["warnings"][-1]


def test_every_format_has_the_same_figures(prometheus):
    flags = ["--match", "cluster=prod", *PERIOD, *PRICES, "--pool-label", "zone"]
    assert yaml.safe_load(savings(prometheus, *flags, "-o", "yaml").stdout) == report_of(prometheus, *flags[2:])
    rows = {(row["scope"], row["pool"], row["namespace"]): row
            for row in csv.DictReader(io.StringIO(savings(prometheus, *flags, "-o", "csv").stdout))}
    etl = rows["pool_namespace", "'=east", "etl"]
    assert [float(etl["harvested_cores"]), float(etl["harvested_gib"])] == pytest.approx([2, 8], rel=0.01)
    assert (etl["offered_cores"], etl["money_saved"]) == ("", "63")
    table = savings(prometheus, *flags).stdout
    assert ["Saved", "66.00"] in [line.split()[:2] for line in table.splitlines()]
    assert re.search(r"^etl +0/0 +0/0 +2.00/[78]\.\d+ +0.50/2.00 +0/0 +109\d +0 +█{10}$", table, re.MULTILINE)


def test_missing_data_is_not_zero(prometheus):
    done = savings(prometheus, "--end", "2026-02-01", status=3)
    assert not done.stdout and "does it scrape the agents?" in done.stderr
    month = report_of(prometheus, "--period", "30d", "--end", "2026-03-02T06:00:00Z")
    [etl] = [row for row in month["namespaces"] if row["name"] == "etl"]
    assert etl["cpu"]["harvested"] == pytest.approx(2, rel=0.01)


def test_behind_tls_a_token_and_a_tenant(prometheus, tmp_path):
    def gateway(request):
        if (request.headers["Authorization"], request.headers["X-Scope-OrgID"]) != ("Bearer s3cret", "team"):
            request.reply(401, b"<html>")
        else:
            status, body = prometheus.lab.http(prometheus.address, request.path.removeprefix("/tenant"))
            request.reply(status, body.encode())

    make_certificate(tmp_path, "gateway", "IP:127.0.0.1")
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    with ScriptedServer(tmp_path / "gateway", answer=gateway) as server:
        flags = ["savings", "--prometheus", f"{server.url}/tenant/graph?g0.expr=up", *PERIOD, *PRICES, "-o", "json",
                 "--prometheus-header", "X-Scope-OrgID: team"]
        assert "certificate" in gleaner(*flags, status=2).stderr
        flags += ["--prometheus-ca-file", tmp_path / "gateway.crt"]
        assert "refuses these credentials" in gleaner(*flags, status=2).stderr
        # A proxy in the environment does not lead to a local port.
        done = gleaner(*flags, "--prometheus-token-file", tmp_path / "token",
                       env=os.environ | {"https_proxy": f"http://{server.address}", "no_proxy": ""})
    assert json.loads(done.stdout)["cluster"]["money"]["saved"] == pytest.approx(66)


@pytest.mark.parametrize("status, body, exit_status, said", [
    (200, b"<html>Sign in</html>", 2, "login page"),
    (302, b"", 2, "path prefix"),
    (503, b"", 2, "HTTP 503"),
    (422, {"status": "error", "error": "too many samples\x1b[2J"}, 2, "too many samples?[2J"),
    (200, {"data": {"resultType": "vector", "result": [{"value": [0, "NaN"]}]}}, 3, "has no"),
    (200, {"data": {"resultType": "vector", "result": [{"value": [0, "60"]}]}, "warnings": ["store down"]}, 3,
     "Prometheus warns: store down"),
])
def test_a_bad_answer_is_named_without_the_password(status, body, exit_status, said):
    with ScriptedServer(answer=lambda request: request.reply(status, body)) as server:
        done = gleaner("savings", "--prometheus", f"http://me:hunter2@{server.address}", status=exit_status)
    assert said in done.stderr and "hunter2" not in done.stderr + done.stdout
    assert server.exchanges[0].headers["Authorization"] == "Basic bWU6aHVudGVyMg=="


@pytest.mark.parametrize("flags, said", [
    (["--cpu-price", "0,03"], "no currency sign or comma"),
    (["--memory-price", "-1"], "is not a price"),
    (["--period", "7"], "such as 12h"),
    (["--end", "03/04/2026"], "such as 2026-03-01"),
    (["--match", "cluster"], "LABEL=VALUE"),
    (["-o", "xlsx"], "yaml or csv"),
    (["--prometheus-header", "A: b\r\nC: d"], "on one line"),
    (["--context", "prod"], "--match picks"),
])
def test_bad_flags_send_nothing(flags, said):
    with ScriptedServer() as server:
        assert said in gleaner("savings", "--prometheus", server.url, *flags, status=2).stderr
    assert not server.exchanges
