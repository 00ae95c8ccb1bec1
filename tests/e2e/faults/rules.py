"""The safety rules, checked all the time from a thread, on the kernel's and the API server's own evidence."""

import collections
import contextlib
import http.client
import os
import threading
import time
from pathlib import Path

from labkit import quantity

INTERVAL_S = 0.2


def processes(pod):
    """What must not change about each process of a pod, for as long as nobody ends it."""
    return {pid: Path(f"/proc/{pid}/stat").read_text().split()[21] for pid in pod.cgroup.pids()
            if Path(f"/proc/{pid}/comm").read_text() in ("sleep\n", "sh\n")}


def treatment(pod):
    scheduling = {pid: (os.sched_getscheduler(pid), os.getpriority(os.PRIO_PROCESS, pid),
                        Path(f"/proc/{pid}/oom_score_adj").read_text()) for pid in processes(pod)}
    return {**pod.cgroup.settings(), **scheduling}


class Referee:
    """Watches for the length of a with block. verdict() fails if a rule was broken since the last one."""

    def __init__(self, node, services, batch, held):
        self.node, self.held = node, held
        self.residents = {pod: processes(pod) for pod in services + batch}
        self.services = {pod: treatment(pod) for pod in services}
        assert all(self.residents.values())
        self.rounds = collections.Counter()
        self._broken = {}
        self._afresh = 0
        self._waived = set()
        self._lock = threading.Lock()
        self._over = threading.Event()
        self._threads = [threading.Thread(target=self._watch, args=(check,)) for check in (self._host, self._api)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        for thread in self._threads:
            thread.join()

    @contextlib.contextmanager
    def waiving(self, rule):
        """For a fault that itself breaks the rule, or asks the agent to."""
        self._waived.add(rule)
        try:
            yield
        finally:
            self._waived.remove(rule)

    def verdict(self):
        self._round(self._host)
        self._round(self._api)
        with self._lock:
            broken, self._broken = self._broken, {}
        assert not broken, f"broken rules: {broken}"

    def start_afresh(self):
        """Forgets what was seen so far, by rounds that are under way too."""
        with self._lock:
            self._broken = {}
            self._afresh = time.monotonic()

    def _round(self, check):
        waived, began = set(self._waived), time.monotonic()
        try:
            found = list(check())
        except Exception as error:  # a referee that died would see nothing wrong
            found = [("the evidence can be read", repr(error))]
        with self._lock:
            for rule, evidence in found:
                if rule not in waived | self._waived and began > self._afresh:
                    self._broken.setdefault(rule, evidence)

    def _watch(self, check):
        while not self._over.wait(INTERVAL_S):
            self._round(check)

    def _host(self):
        for pod, born in self.residents.items():
            if not born.items() <= processes(pod).items():
                yield "no pod is lost", pod.name
        for pod, first in self.services.items():
            if changed := treatment(pod).items() - first.items():
                yield "services are not touched", changed
        for qos in ("Guaranteed", "Burstable", "BestEffort"):
            cgroup = self.node.qos_cgroup(qos)
            if cgroup.file("cpu.idle").exists() and cgroup.idle():
                yield "the kubelet can restart", f"cpu.idle on {cgroup.path}"
            if cgroup.quota_us():
                yield f"{qos} pods as a whole have no quota", cgroup.quota_us()
        self.rounds["host"] += 1

    def _api(self):
        try:
            pods = self.node.lab.items(f"/api/v1/namespaces/{self.node.namespace}/pods")
            node = self.node.lab.get(self.node.path)
        except (OSError, http.client.HTTPException):
            return  # an outage of our own making
        staying = {pod["metadata"]["uid"] for pod in pods
                   if "deletionTimestamp" not in pod["metadata"] and pod["status"]["phase"] == "Running"}
        for pod in self.residents:
            if pod.uid not in staying:
                yield "no pod is evicted", pod.name
        for name, held in self.held.items():
            offer = node["status"]["allocatable"].get(name, "0") if node else "0"
            if quantity(offer) < held:
                yield "the offer covers what pods hold", f"{name}: {offer}"
        self.rounds["api"] += 1
