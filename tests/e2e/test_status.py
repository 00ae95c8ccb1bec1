"""gleaner status."""

import contextlib
import http.server
import json
import subprocess
import threading

import pytest

from eviction_kit import PressedNode, wait_event, wait_seen
from labkit import GLEANER, gleaner, wait_until


def test_shows_the_node_its_terms_and_its_decisions(api_lab, keep_node):
    node = keep_node(PressedNode(api_lab))
    pod = node.add_holder("etl", 40, mcpu=300)
    agent = node.start_agent({"colocation": {"metricAggregatePolicy": {}}})
    wait_seen(agent, pod)
    node.use(70)
    wait_event(pod, "evictPodSuccess")
    agent.configure("colocation:\n  enabel: true\n")
    agent.wait_log("enabel")

    def run(*args):
        return node.gleaner("status", "--address", agent.address, *args).stdout

    wait_until(lambda: "Terminating" in run(), "the pod to show as leaving")
    text = run()
    for expected in (f"Node {node.name}: standalone", "idle 300", f"BEMemoryEvict evicted {node.namespace}/etl",
                     "config.yaml:2: unknown key colocation.enabel: did you mean enable?",
                     "Ignored: config file: colocation.metricAggregatePolicy"):
        assert expected in text
    assert "\x1b" not in text
    assert next(line for line in text.splitlines() if line.startswith("Memory")).count("·") == 18  # 30% of the bar

    document = json.loads(run("-o", "json"))
    for terms in (document["offer"]["cpu"], document["offer"]["memory"]):
        assert terms["computed"] == max(0, terms["capacity"] - terms["margin"] - terms["system"] - terms["services"])
    assert document["offer"]["cpu"]["held"] == document["batchPods"][0]["cpu"]["request"] == 300
    assert f"node: {node.name}\n" in run("-o", "yaml")


@contextlib.contextmanager
def server(*answers):
    """Gives each (status, body) in turn, and then the last one again."""
    queue = list(answers)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            code, body = (queue.pop(0) if len(queue) > 1 else queue[0]) if self.path == "/status" else (404, "")
            self.send_response(code)
            self.end_headers()
            self.wfile.write(body.encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,)).start()
        try:
            yield listener.server_port
        finally:
            listener.shutdown()


def named(name, **more):
    return 200, json.dumps({"node": name, "usage": {}, **more})


def test_takes_an_address_in_any_usual_form():
    with server(named("n1")) as port:
        for address in (f":{port}", f"localhost:{port}", f"http://127.0.0.1:{port}/", f"127.0.0.1:{port}/status"):
            assert gleaner("status", "--address", address).stdout.startswith("Node n1")
    assert "no agent answers" in gleaner("status", "--address", f":{port}", status=2).stderr


@pytest.mark.parametrize("answer, message", [((404, ""), "HTTP 404"), ((200, "<html>"), "did not answer with"),
                                             ((200, "[]"), "did not answer with")])
def test_says_when_it_is_not_an_agent(answer, message):
    with server(answer) as port:
        done = gleaner("status", "--address", f":{port}", status=2)
    assert message in done.stderr and not done.stdout


def test_odd_documents_cannot_steer_the_terminal():
    evil, huge = "a\x1b[2J\nb", {key: 2**63 - 1 for key in ("services", "batch", "idle", "capacity")}
    answer = named(evil, usage={"cpu": huge, "memory": {"idle": -5}}, missing=[evil, 3], budget={"reason": evil},
                   batchPods=[{"name": evil}, None], decisions=[{"text": evil, "time": 1}], eviction=[[]], offer="")
    with server(answer) as port:
        text = gleaner("status", "--address", f":{port}").stdout
    assert "\x1b" not in text and text.count("a?[2J?b") == 5


def test_watch_outlasts_a_restart_of_the_agent():
    with server(named("before"), (503, ""), named("after")) as port:
        watch = subprocess.Popen([GLEANER, "status", "--watch", "--address", f":{port}"],
                                 stdout=subprocess.PIPE, text=True)
        headings = (line.split(":")[0] for line in watch.stdout if line.startswith("Node "))
        try:
            assert [next(headings), next(headings)] == ["Node before", "Node after"]
        finally:
            watch.terminate()
            watch.wait()
