"""Scenarios with pods that wait for a node, most of them nominated to one."""

import copy

from fit_scenarios import REQUIRED, Scenario, ranked


class Nominated(Scenario):
    """A waiting pod selects a label that no node has and never preempts, so it keeps its nomination for good.
    Bound pods rank highest, so the replicas preempt nothing."""

    EXACT_SHARE = 0.7

    def __init__(self, seed):
        super().__init__(seed)
        if self.chance(0.7):
            self.simplify()
            self.add_one_rule()
        self.template["spec"]["priorityClassName"] = ranked(self.pick(0, 10, 10, 20))
        self.waiting = [self.waiting_pod(i) for i in range(self.random.randint(1, 5))]
        for running in self.pods:
            running["pod"]["spec"]["priorityClassName"] = ranked(40)

    def add_one_rule(self):
        spec, app = self.template["spec"], self.template["metadata"]["labels"]["app"]
        rule = self.pick("none", "port", "spread", "spread", "spread", "podAntiAffinity", "podAffinity")
        if rule == "port":
            spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
        elif rule == "spread":
            spec["topologySpreadConstraints"] = self.spreads(app)[:1]
        elif rule != "none":
            spec["affinity"] = {rule: {REQUIRED: [self.term(app)]}}

    def waiting_pod(self, index):
        labels = copy.copy(self.template["metadata"]["labels"]) if self.chance(0.6) else self.labels()
        spec = self.pod_spec() | {"nodeSelector": {self.key("none"): "has-it"},
                                  "priorityClassName": ranked(self.pick(0, 10, 20, 30), preempts=False)}
        if self.chance(0.2):
            spec["affinity"] = {"podAntiAffinity": {REQUIRED: [self.term(labels["app"])]}}
        node = self.pick(*self.nodes)["metadata"]["name"] if self.chance(0.85) else None
        return {"apiVersion": "v1", "kind": "Pod", "spec": spec, "status": {"nominatedNodeName": node},
                "metadata": {"name": f"{self.name}-waiting{index}", "labels": labels,
                             "namespace": self.pick(self.namespace, self.namespace, self.namespace, self.neighbour)}}

    def add_pods(self, api):
        """The nomination follows the scheduler's first refusal, which would otherwise overwrite it."""
        super().add_pods(api)
        for pod in self.waiting:
            api.create(pod | {"status": None})
        for pod in self.waiting:
            api.wait(pod, self.verdict, "the scheduler")
            api.set_status(pod, pod["status"])

    def ask_scheduler(self, api, answer):
        truth = super().ask_scheduler(api, answer)
        for pod in self.waiting:
            assert api.get(pod)["status"].get("nominatedNodeName") == pod["status"]["nominatedNodeName"]
            self.seen["nominations"] += bool(pod["status"]["nominatedNodeName"])
        return truth


FAMILY = Nominated
