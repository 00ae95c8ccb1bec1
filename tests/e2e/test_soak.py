"""The agent over time and under hostile clients. GLEANER_SOAK_PODS sets the length: see docs/reliability.md."""

import contextlib
import http.client
import json
import os
import secrets
import socket
import ssl
import threading
import time
from pathlib import Path

from labkit import RELEASE, UNIFIED, Agent, batch_pod, plain_pod, wait_until

PODS = int(os.environ.get("GLEANER_SOAK_PODS", 400))
WAVE = 50  # pods that live at once
WARM_UP_WAVES = 3
SLACK_KIB = 256  # for the allocator; 10,000 pods that each left 27 bytes would pass it
TICKS = "koordlet_collect_node_cpu_info_status"
CONFIG = {"resourceUsedThresholdWithBE": {"memoryEvictThresholdPercent": 99}, "gleaner": {"smtCeiling": False}}


def start_release_agent(node):
    """The sanitizers' allocator would hide what the real one does."""
    argv = [str(RELEASE), "agent", *node.flags()]
    node.agents.append(Agent(node.lab, argv, node.dir, CONFIG, os.environ))
    node.agents[-1].wait_ready()
    return node.agents[-1]


def footprint(agent):
    status = dict(line.split(":") for line in Path(f"/proc/{agent.pid}/status").read_text().splitlines())
    descriptors = [os.readlink(path) for path in Path(f"/proc/{agent.pid}/fd").iterdir()]
    watches = sum(path.read_text().count("inotify wd:") for path in Path(f"/proc/{agent.pid}/fdinfo").iterdir())
    return {"anonymous_kib": int(status["RssAnon"].split()[0]), "inotify_watches": watches,
            "descriptors": sum(not target.startswith("socket:") for target in descriptors),
            "sockets": sum(target.startswith("socket:") for target in descriptors),
            "series": len(agent.metrics().samples)}


def admin_connection(lab):
    tls = ssl.create_default_context(cafile=lab.dir / "pki/ca.crt")
    tls.load_cert_chain(lab.dir / "pki/admin.crt", lab.dir / "pki/admin.key")
    return http.client.HTTPSConnection(lab.address, context=tls, timeout=120)


class Churn:
    """Pods with API objects and cgroups but no processes, over one connection, for speed."""

    def __init__(self, node, link):
        self.node, self.link = node, link
        self.pods = f"/api/v1/namespaces/{node.namespace}/pods"

    def call(self, method, path, body):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        self.link.request(method, path, json.dumps(body), {"Content-Type": kind})
        reply = self.link.getresponse()
        text = reply.read()
        assert reply.status < 300, text
        return json.loads(text)

    def add(self, name, batch):
        manifest = batch_pod(name, mcpu=10) if batch else plain_pod(name, requests={"cpu": "10m"})
        manifest["spec"]["nodeName"] = self.node.name
        made, container_id = self.call("POST", self.pods, manifest), secrets.token_hex(32)
        cgroup = self.node.pod_cgroup(made["status"]["qosClass"], made["metadata"]["uid"]).make()
        (cgroup / container_id).make()
        self.call("PATCH", f"{self.pods}/{name}/status", {"status": {"phase": "Running", "containerStatuses": [
            {"name": "main", "containerID": f"containerd://{container_id}", "state": {"running": {}}}]}})
        return cgroup

    def wave(self, agent, number):
        """Every other wave loses its cgroups first, and the rest their objects."""
        cgroups = [self.add(f"pod-{number}-{i}", batch=i % 5 != 0) for i in range(WAVE)]
        wait_until(lambda: agent.metrics().total("gleaner_pods") == WAVE and cgroups[-1].quota_us() == 1000)
        steps = [lambda: self.call("DELETE", self.pods, {"gracePeriodSeconds": 0}),
                 lambda: [cgroup.destroy() for cgroup in cgroups]]
        for step in steps[::-1] if number % 2 else steps:
            step()
        wait_until(lambda: agent.metrics().total("gleaner_pods") == 0 and f"pod-{number}-" not in agent.metrics().text)


def test_pods_come_and_go_and_nothing_grows(sim_node):
    agent = start_release_agent(sim_node)
    waves = WARM_UP_WAVES + PODS // WAVE
    with sim_node.lab.network(), contextlib.closing(admin_connection(sim_node.lab)) as link:
        churn = Churn(sim_node, link)
        for number in range(waves):
            churn.wave(agent, number)
            if number + 1 == WARM_UP_WAVES:
                first = wait_until(lambda: settled(agent))
            elif number % 20 == 2:
                print(f"after {(number + 1 - WARM_UP_WAVES) * WAVE} pods: {footprint(agent)}", flush=True)
    last = wait_until(lambda: settled(agent))
    print(f"before: {first}\nafter {PODS} pods: {last}")
    assert last.pop("anonymous_kib") <= first.pop("anonymous_kib") + SLACK_KIB
    assert last.pop("sockets") <= first.pop("sockets") + 2  # a scrape may still be closing
    assert last == first


def settled(agent):
    """The footprint two ticks from now, when what belonged to the last pods has been let go."""
    ticks = agent.metrics().total(TICKS)
    wait_until(lambda: agent.metrics().total(TICKS) >= ticks + 2, "two ticks", interval=0.2)
    return footprint(agent)


def trickle(link):
    link.sendall(b"GET /metrics HTTP/1.1\r\nX: ")
    for _ in range(20):
        link.sendall(b"x")
        time.sleep(0.05)


def never_read(link):
    for _ in range(200):
        link.sendall(b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n" * 100)


def endless_body(link):
    link.sendall(b"POST /status HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n")
    for _ in range(200):
        link.sendall(b"0" * 65536)


def hang_up(link):
    link.sendall(b"GET /status HTTP/1.1\r\n\r\n")


@contextlib.contextmanager
def siege(agent):
    over, address = threading.Event(), ("127.0.0.1", int(agent.address.partition(":")[2]))
    connections = []

    def misbehave(behaviour):
        while not over.is_set():
            with contextlib.suppress(OSError), socket.create_connection(address, timeout=1) as link:
                connections.append(behaviour)
                behaviour(link)

    threads = [threading.Thread(target=misbehave, args=(each,))
               for each in [trickle] * 60 + [never_read] * 4 + [endless_body, hang_up]]
    with agent.lab.network():
        for thread in threads:
            thread.start()
    try:
        yield connections
    finally:
        over.set()
        for thread in threads:
            thread.join()


def test_hostile_clients_do_not_hold_up_the_loop(sim_node):
    pod = sim_node.add_pod(batch_pod("worker"))
    agent = start_release_agent(sim_node)
    before, ticks, began = footprint(agent), agent.metrics().total(TICKS), time.monotonic()
    with siege(agent) as connections:
        for _ in range(3):
            pod.cgroup.write("cpu.max" if UNIFIED else "cpu.cfs_quota_us", 150_000)
            wait_until(lambda: pod.cgroup.quota_us() == 20_000, "the quota to be mended")
        assert len(os.listdir(f"/proc/{agent.pid}/fd")) < before["descriptors"] + 60
    ticks, seconds, after = agent.metrics().total(TICKS) - ticks, time.monotonic() - began, footprint(agent)
    print(f"{len(connections)} connections; {ticks:.0f} ticks in {seconds:.1f} s; before {before}; after {after}")
    assert len(set(connections)) == 4
    assert after["anonymous_kib"] < before["anonymous_kib"] + 4096
