"""Everything that an agent sets or reports on a node, as one flat table, and the differences between two of those."""

import json
import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from labkit import REPO, quantity
from labkit.cgroup import HIERARCHIES
from placed_pods import environment
from stages import STEADY_STAGE

ABSENT = "absent"
MIB = 1 << 20
# Files that can be written and read, but hold members or counts and not settings.
NOT_SETTINGS = re.compile(r"^(tasks|cgroup\.(procs|threads))$|usage|failcnt|pressure|peak")
# What the API server, the kubelet or the clock gives a different value in each lab.
INCIDENTAL = re.compile(r"/(managedFields|uid|resourceVersion|generation|\w*Time(stamp)?)(/|$)"
                        r"|^Node/status/(conditions|images|nodeInfo)|ephemeral-storage")
MEASURED = re.compile(r"^NodeMetric/status/.*/resources/(?P<usage>.*)"
                      r"|^Node.*/(batch|mid)-(?P<offer>cpu|memory)(/capacity|/allocatable|/available)?$")
IDENTITIES = ("name", "id", "numaNodeID", "duration", "type")


def flatten(key, value):
    """Opens objects, lists and JSON in annotations. A list's items go by their names where they have them."""
    if isinstance(value, str) and value[:1] in "{[" and "/annotations/" in key and value:
        value = json.loads(value)
    if isinstance(value, dict) and value:
        return {k: v for name, each in value.items() for k, v in flatten(f"{key}/{name}", each).items()}
    if isinstance(value, list) and value:
        names = [next((each[field] for field in IDENTITIES if isinstance(each, dict) and field in each), index)
                 for index, each in enumerate(value)]
        return flatten(key, dict(zip(names, value, strict=True)))
    return {key: value if isinstance(value, str) else json.dumps(value)}


def cgroup_settings(name, cgroup):
    found = {}
    for hierarchy in HIERARCHIES:
        for path in (hierarchy / cgroup.path[1:]).glob("*"):
            if path.is_file() and path.stat().st_mode & stat.S_IWUSR and not NOT_SETTINGS.search(path.name):
                try:
                    found[f"cgroup/{name}/{path.name}"] = " ".join(path.read_text().split())
                except OSError:  # a command, such as memory.reclaim
                    pass
    return found


def process_settings(name, cgroup):
    pid = min(cgroup.pids())
    return {f"process/{name}/oom_score_adj": Path(f"/proc/{pid}/oom_score_adj").read_text().strip(),
            f"process/{name}/policy": str(os.sched_getscheduler(pid)),
            f"process/{name}/nice": str(os.getpriority(os.PRIO_PROCESS, pid)),
            **{f"process/{name}/env/{key}": value for key, value in environment(cgroup).items()}}


def pod_settings(pod):
    status = pod.get()["status"]
    containers = {each["name"]: pod.container_cgroup(each["name"])
                  for each in status.get("initContainerStatuses", []) + status["containerStatuses"]
                  if "running" in each["state"]}
    containers |= {"sandbox": each for each in pod.cgroup.children() if each not in containers.values()}
    found = cgroup_settings(pod.name, pod.cgroup)
    for name, cgroup in containers.items():
        found |= cgroup_settings(f"{pod.name}/{name}", cgroup) | process_settings(f"{pod.name}/{name}", cgroup)
    return found


def series(agent):
    """The names of koordlet's metrics on each path, each with the names of its labels."""
    return {f"{path}/{name}": ",".join(sorted(set(labels) - {"le"}))
            for path in ("internal-metrics", "external-metrics")
            for name, labels, _ in agent.metrics(f"/{path}").samples if name.startswith("koordlet_")}


def node_state(slot, other_cgroups):
    node = slot.node
    found = series(node.agents[-1])
    classes = {f"class-{qos}": node.qos_cgroup(qos) for qos in ("Guaranteed", "Burstable", "BestEffort")}
    for name, cgroup in (classes | other_cgroups).items():
        found |= cgroup_settings(name, cgroup)
    for pod in node.pods:
        if pod.running():
            found |= pod_settings(pod)
    found |= {f"sysctl/{real.name}": copy.read_text().strip()
              for real, copy in slot.stand_ins.items() if copy.is_file()}
    found |= flatten("Node", node.get())
    for kind in ("NodeMetric", "Device", "NodeResourceTopology"):
        found |= flatten(kind, slot.report(kind))
    return {key.replace(node.name, "NODE"): value.replace(node.namespace, "NAMESPACE").replace(node.name, "NODE")
            for key, value in found.items() if not INCIDENTAL.search(key)}


def alike(key, theirs, ours):
    """Settings must be equal. Measurements are of two sets of pods, over windows that differ a little."""
    stage, _, key = key.partition("/")
    measured = MEASURED.search(key)
    if not measured or ABSENT in (theirs, ours):
        return theirs == ours
    if stage != STEADY_STAGE or "aggregated" in key:  # the window holds a change, and the two met it at other times
        return True
    resource = measured["usage"] or measured["offer"]
    of_node = "podsMetric" not in key and "hostApplication" not in key
    unit = {"cpu": 0.01 if measured["usage"] else 10, "memory": MIB}.get(resource, 0)
    a, b = quantity(theirs), quantity(ours)
    part = 4 if measured["offer"] else 10  # koord-manager lets an offer be until it has moved by a tenth
    return abs(a - b) <= max(a / part, unit * (30 if of_node else 1))


class Difference(NamedTuple):
    key: str  # after the name of the stage
    theirs: str
    ours: str

    def __str__(self):
        return f"{self.key}: koordlet {self.theirs!r}, Gleaner {self.ours!r}"


def differences(theirs, ours):
    both = (Difference(key, theirs.get(key, ABSENT), ours.get(key, ABSENT)) for key in sorted(theirs | ours))
    return [each for each in both if not alike(*each)]


class Listed(NamedTuple):
    """One pattern of the table in the docs, with the values of its row. No values stand for any."""
    pattern: str
    theirs: list[str]
    ours: list[str]

    def covers(self, difference):
        expression = ".*".join("[^/]*".join(map(re.escape, part.split("*"))) for part in self.pattern.split("**"))
        return (re.fullmatch(expression, difference.key) and difference.theirs in (self.theirs or [difference.theirs])
                and difference.ours in (self.ours or [difference.ours]))


def expand_braces(pattern):
    match = re.fullmatch(r"(.*?)\{(.*?)\}(.*)", pattern)
    if not match:
        return [pattern]
    return [each for choice in match[2].split(",") for each in expand_braces(match[1] + choice + match[3])]


def listed(where):
    """The table's patterns for the "lab" or the "guest"."""
    rows = re.findall(r"^\| (lab|guest|both) \|(.*?)\|(.*?)\|(.*?)\| \S.*\|$",
                      (REPO / "docs/koordinator-compared.md").read_text(), re.MULTILINE)
    columns = [[re.findall("`(.*?)`", column) for column in row[1:]] for row in rows if row[0] in (where, "both")]
    return [Listed(each, theirs, ours) for patterns, theirs, ours in columns
            for pattern in patterns for each in expand_braces(pattern)]
