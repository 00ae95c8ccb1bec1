"""The steps that the differential test takes with a scenario, in their order. A family overrides any of them."""

import collections
import copy
import re

from labkit import ApiError

# How many replicas the scheduler bound, and what stopped the next.
Truth = collections.namedtuple("Truth", "bound end")
BOUND = "bound"
NODES_OWN_REASONS = ("resource", "cordon", "taint", "node-selector", "node-affinity")


class Trial:
    # What the family needs of the lab, which has that of all families at once. The scheduler has only the
    # gates of the scenarios that it is working on.
    GATES = ()
    APIS = ()
    CONTROLLERS = ()
    # At least these shares of the family's answers must be exact, and have room for a replica.
    EXACT_SHARE = 0.8
    FITTING_SHARE = 0.4

    def __init__(self, seed):
        """An object outside the two namespaces must have self.name in its own name."""
        self.name = f"s{seed}"
        self.namespace, self.neighbour = f"fit-{seed}-a", f"fit-{seed}-b"
        self.nodes = []
        self.objects = []  # of any kind, each with its status if it has one
        self.pods = []  # {"pod", "status", "terminating"}
        self.policies = []  # made after the pods, which need not obey them
        self.template = None
        self.flags = ()  # for `gleaner fit`
        self.seen = collections.Counter()  # whatever the test's summary should add up

    def add_nodes(self, api):
        """Before any pod of the batch, as each new node would make the scheduler try the waiting ones again."""
        for team, name in (("a", self.namespace), ("b", self.neighbour)):
            api.create({"apiVersion": "v1", "kind": "Namespace",
                        "metadata": {"name": name, "labels": {"team": team, "scenario": self.name}}})
        for node in self.nodes:
            api.create(node)

    def set_up(self, api):
        for obj in self.objects:
            api.create(obj)
        self.add_pods(api)
        for policy in self.policies:
            api.create(policy)

    def add_pods(self, api):
        for running in self.pods:
            api.create(running["pod"] | {"status": running["status"]})
            if running["terminating"]:
                api.call("DELETE", api.path(running["pod"]), {"gracePeriodSeconds": 3600})

    def settle(self, api):
        """Waits for controllers, once the whole batch is set up and the scheduler has seen its nodes and pods."""
        for policy in self.policies:
            if policy["kind"] == "ResourceQuota":
                api.wait(policy, lambda now: now["status"].get("hard"), "the quota controller")

    @classmethod
    def catch_up(cls, api, name):
        """Once a batch: makes sure that the scheduler has seen the family's other kinds. See Api.catch_up."""

    def workload(self):
        return {"apiVersion": "v1", "kind": "Pod", "spec": self.template["spec"],
                "metadata": self.template["metadata"] | {"name": self.name, "namespace": self.namespace}}

    def manifest(self):
        """What Gleaner is given: one workload named self.name, and any objects that come with it."""
        return [self.workload()]

    def controllers(self, api):
        """{collection: react(type, object)}, to play a provisioner or a kubelet while replicas are scheduled."""
        return {}

    def replica(self, index):
        """The objects to create for one replica. The last is its pod."""
        pod = copy.deepcopy(self.workload())
        pod["metadata"]["name"] += f"-{index}"
        return [pod]

    def verdict(self, pod):
        """BOUND, or the scheduler's reason not to, or None while it has not decided for good."""
        if pod["spec"].get("nodeName"):
            return BOUND
        return next((condition["message"] for condition in pod["status"].get("conditions", [])
                     if condition.get("reason") == "Unschedulable"), None)

    def burst(self, answer):
        """How many replicas to create before waiting for the scheduler."""
        return answer["additionalReplicas"] + 1

    def ask_scheduler(self, api, answer):
        """Creates replicas until one is refused or fits nowhere. They are alike, so no later one would fare better."""
        bound, end = 0, None
        with api.watch(f"/api/v1/namespaces/{self.namespace}/pods") as events:
            while not end:
                waiting = set()
                while len(waiting) < self.burst(answer) and not end:
                    try:
                        made = [api.create(obj) for obj in self.replica(bound + len(waiting))]
                        waiting.add(made[-1]["metadata"]["name"])
                    except ApiError as refusal:
                        assert refusal.status in (403, 422), refusal
                        end = str(refusal)
                while waiting:
                    _, pod = next(events)
                    if pod["metadata"]["name"] in waiting and (verdict := self.verdict(pod)):
                        waiting.remove(pod["metadata"]["name"])
                        bound, end = (bound + 1, end) if verdict == BOUND else (bound, verdict)
        return Truth(bound, end)

    def disagreement(self, answer, truth):
        """What Gleaner got wrong, or None. `answer` is the cluster's entry in its JSON."""
        count = answer["additionalReplicas"]
        if count < truth.bound or (answer["accuracy"] == "exact" and count != truth.bound):
            return "the count"
        if answer["certainReplicas"] > truth.bound:
            return "the replicas that are certain"
        # Only where the nodes alone decide: otherwise which of them fill up is the scheduler's choice.
        limits = answer["limitedBy"]
        by_nodes = answer["accuracy"] == "exact" and all(limit["reason"] in NODES_OWN_REASONS for limit in limits)
        if by_nodes and "nodes are available" in truth.end and "PreFilter" not in truth.end:
            said = re.findall(r"(\d+) (?:Insufficient|Too many) ([\w./-]*\w)", truth.end.split(" preemption:")[0])
            if set(said) != {(str(each["nodes"]), each["resource"]) for each in limits if each["reason"] == "resource"}:
                return "the resources that ran out"
        return None

    def clear(self, api):
        """Deletes what the scenario made of kinds other than fit_lab.COLLECTIONS."""
