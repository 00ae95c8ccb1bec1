"""The safety rules, checked all the time from a thread, on the kernel's and the API server's own evidence."""

import collections
import contextlib
import http.client
import os
import threading
import time
from pathlib import Path

from labkit import quantity, wait_until

INTERVAL_S = 0.2


def birth(pid):
    """Tells a process from a later one with its number; None once it has died."""
    try:
        stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if stat[0] == "Z" else stat[19]


def processes(pod):
    """Those of a pod that stay, once the runtime's own have gone."""
    def found():
        pids = pod.cgroup.pids()
        stay = all(Path(f"/proc/{pid}/comm").read_text() in ("sleep\n", "sh\n") for pid in pids)
        return stay and {pid: birth(pid) for pid in pids}

    return wait_until(found, f"the processes of {pod.name}")


def treatment(pod, pids):
    scheduling = {pid: (os.sched_getscheduler(pid), os.getpriority(os.PRIO_PROCESS, pid),
                        Path(f"/proc/{pid}/oom_score_adj").read_text()) for pid in pids}
    return {**pod.cgroup.settings(), **scheduling}


class Referee:
    """Watches for the length of a with block. verdict() fails if a rule was broken since the last one."""

    def __init__(self, node, services, batch, held):
        self.node, self.held = node, held
        self.residents = {pod: processes(pod) for pod in services + batch}  # replaced, never changed in place
        self.services = {pod: treatment(pod, self.residents[pod]) for pod in services}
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

    def follow(self, pods):
        self.residents = self.residents | {pod: processes(pod) for pod in pods}

    def release(self, pods):
        self.residents = {pod: born for pod, born in self.residents.items() if pod not in pods}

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
            found = [("the evidence can be read", f"{type(error).__name__}: {error}")]
        with self._lock:
            for rule, evidence in found:
                if rule not in waived | self._waived and began > self._afresh:
                    self._broken.setdefault(rule, evidence)

    def _watch(self, check):
        while not self._over.wait(INTERVAL_S):
            self._round(check)

    def _host(self):
        for pod, born in self.residents.items():
            if any(birth(pid) != born[pid] for pid in born):
                yield "no pod is lost", pod.name
        for pod, first in self.services.items():
            if changed := treatment(pod, self.residents[pod]).items() - first.items():
                yield "services are not touched", changed
        for qos in ("Guaranteed", "Burstable", "BestEffort"):
            cgroup = self.node.qos_cgroup(qos)
            if cgroup.file("cpu.idle").exists() and cgroup.idle():
                yield "the kubelet can restart", f"cpu.idle on {cgroup.path}"
            if cgroup.quota_us():
                yield f"{qos} pods as a whole have no quota", cgroup.quota_us()
        self.rounds["host"] += 1

    def _api(self):
        residents = self.residents
        try:
            pods = self.node.lab.items(f"/api/v1/namespaces/{self.node.namespace}/pods")
            node = self.node.lab.get(self.node.path)
        except (OSError, http.client.HTTPException):
            return  # an outage of our own making
        staying = {pod["metadata"]["uid"] for pod in pods
                   if "deletionTimestamp" not in pod["metadata"] and pod["status"]["phase"] == "Running"}
        for pod in residents:
            if pod.uid not in staying:
                yield "no pod is evicted", pod.name
        for name, held in self.held.items():
            offer = node["status"]["allocatable"].get(name, "0") if node else "0"
            if quantity(offer) < held:
                yield "the offer covers what pods hold", f"{name}: {offer}"
        self.rounds["api"] += 1
