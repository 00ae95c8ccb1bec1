"""Scenarios for `fit --preempt`: crowded nodes, pods of several priorities, and disruption budgets."""

from fit_scenarios import APPS, GPU, REQUIRED, Scenario, ranked
from fit_trial import BOUND


class Preemption(Scenario):
    """The count is compared as in every family. The victims are too, wherever Gleaner leaves no choice open.

    No disruption controller runs, so a budget allows what its status was made with."""

    EXACT_SHARE = 0.7

    def __init__(self, seed):
        super().__init__(seed)
        self.flags = ("--preempt",)
        self.wanted = self.pick(1, 2, 3, 4, 6, 9, 50)
        self.victims = set()
        if self.chance(0.8):
            self.simplify()
            self.template["spec"]["containers"][0]["resources"] = self.large_requests()
            self.add_one_rule()
        self.template["spec"]["priorityClassName"] = ranked(self.pick(10, 20, 30, 30), preempts=self.chance(0.94))
        self.pods = [self.resident(i) for i in range(self.random.randint(2, 3) * len(self.nodes))]
        self.objects += [self.budget(i) for i in range(self.pick(0, 0, 1, 2, 3))]

    def large_requests(self):
        return {"requests": {"cpu": self.pick("1", "1500m", "2", "3"), "memory": self.pick("512Mi", "1Gi", "3Gi")},
                "limits": {GPU: self.pick(*"12")} if self.chance(0.25) else {}}

    def add_one_rule(self):
        spec, app = self.template["spec"], self.template["metadata"]["labels"]["app"]
        rule = self.pick(*["none"] * 4, "port", "spread", "podAntiAffinity", "podAntiAffinity", "podAffinity")
        if rule == "port":
            spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
        elif rule == "spread":
            spec["topologySpreadConstraints"] = self.spreads(app)[:1]
        elif rule != "none":
            spec["affinity"] = {rule: {REQUIRED: [self.term(app)]}}

    def resident(self, index):
        """With no grace period a victim is gone at once, so no kubelet is needed."""
        running = self.running_pod(index) | {"terminating": False}
        spec = running["pod"]["spec"]
        spec |= {"priorityClassName": ranked(self.pick(-10, 0, 0, 10, 20, 40)), "terminationGracePeriodSeconds": 0}
        if self.chance(0.7):
            spec.pop("resources", None)
            spec["containers"][0]["resources"] = self.large_requests()
        minute = index if self.chance(0.93) else 0
        running["status"] = (running["status"] or {}) | {"startTime": f"2026-01-01T00:{minute * 7 % 19:02}:00Z"}
        return running

    def budget(self, index):
        selector = self.selector(self.pick(*APPS)).get("labelSelector")
        status = {"disruptionsAllowed": self.pick(0, 0, 1, 2), "currentHealthy": 3, "desiredHealthy": 1,
                  "expectedPods": 3}
        if self.chance(0.2):
            status["disruptedPods"] = {self.pick(*self.pods)["pod"]["metadata"]["name"]: "2026-01-01T01:00:00Z"}
        return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "status": status,
                "metadata": {"name": f"budget{index}", "namespace": self.namespace},
                "spec": {"minAvailable": 1, "selector": selector}}

    def manifest(self):
        return [{"apiVersion": "apps/v1", "kind": "ReplicaSet",
                 "metadata": {"name": self.name, "namespace": self.namespace},
                 "spec": {"replicas": self.wanted, "template": self.template}}]

    def burst(self, answer):
        return 1

    def verdict(self, pod):
        """The scheduler's message tells of preemption only where that has failed."""
        verdict = super().verdict(pod)
        failed = verdict and "preemption: " in verdict and "terminating pod" not in verdict
        return verdict if verdict == BOUND or failed else None

    def gone(self, api):
        left = {pod["metadata"]["name"] for namespace in (self.namespace, self.neighbour)
                for pod in api.call("GET", f"/api/v1/namespaces/{namespace}/pods")["items"]}
        return {running["pod"]["metadata"]["name"] for running in self.pods} - left

    def ask_scheduler(self, api, answer):
        self.api, self.placed = api, answer["preemption"]["pods"]
        return super().ask_scheduler(api, answer)

    def replica(self, index):
        """All earlier replicas are bound by now, so their victims are gone."""
        if index == self.placed:
            self.victims = self.gone(self.api)
        return super().replica(index)

    def disagreement(self, answer, truth):
        preemption = answer["preemption"]
        named = {victim["name"] for victim in preemption["victims"]}
        # The scheduler's message has what runs out beside the lower pods that are left; `limitedBy` is without them.
        wrong = super().disagreement(answer, truth._replace(end=""))
        if wrong or preemption["open"] or truth.bound < self.placed:
            self.seen["victims left open"] += 1
            return wrong
        self.seen.update({"victims compared": int(bool(named)), "victims": len(named)})
        return None if named == self.victims else f"the victims, who were {sorted(self.victims)}"


FAMILY = Preemption
