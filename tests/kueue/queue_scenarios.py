"""Seeded scenarios for Kueue: flavors, cohorts, queues, workloads that are there already, and one job to ask about."""

import random

KUEUE = "kueue.x-k8s.io/v1beta2"
GPU = "example.com/gpu"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
SPOT = {"key": "spot", "effect": "NoSchedule"}


class Scenario:
    def __init__(self, seed):
        self.random, self.name = random.Random(seed), f"k{seed}"
        self.objects, self.workloads, self.changes = [], [], []
        self.uses_topology = self.chance(0.15)
        self.add("v1", "Namespace", self.name, labels={"team": self.pick("a", "a", "a", "b")})
        self.groups = self.pick([["cpu"]], [["cpu", GPU]], [["cpu"], [GPU]], [["cpu", "pods"], [GPU]])
        if self.uses_topology:
            self.groups = self.groups[:1]
            self.add_nodes()
        self.flavors = [[self.add_flavor(group, index) for index in range(self.pick(1, 2, 2, 3))]
                        for group in range(len(self.groups))]
        self.cohorts = [f"{self.name}-c{index}" for index in range(self.pick(0, 1, 1, 2, 3))]
        for index, cohort in enumerate(self.cohorts):
            self.add_cohort(cohort, self.pick(*self.cohorts[:index]) if index else None)
        self.queues = [self.add_queue(index) for index in range(self.pick(1, 2, 3) if self.cohorts else 1)]
        for index in range(0 if self.uses_topology else self.pick(0, 1, 3, 5)):
            self.add_workload(index)
        if self.chance(0.08):
            self.changes.append((self.pick(*(each for each in self.objects if each["kind"].endswith("Queue"))),
                                 {"spec": {"stopPolicy": "Hold"}}))
        self.job = self.pick(self.batch_job, self.batch_job, self.jobset, self.batch_job
                             if self.uses_topology else self.deployment)()

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def sometimes(self, probability, **fields):
        return fields if self.chance(probability) else {}

    def add(self, version, kind, name, spec=None, **metadata):
        self.objects.append({"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec
                             or {}})
        return name

    def add_nodes(self):
        self.add(KUEUE, "Topology", self.name,
                 {"levels": [{"nodeLabel": "rack"}, {"nodeLabel": "kubernetes.io/hostname"}]})
        for index in range(self.pick(3, 5, 7)):
            name = f"{self.name}-n{index}"
            self.add("v1", "Node", name,
                     labels={"kubernetes.io/hostname": name, "pool0": f"{self.name}-{self.pick(0, 0, 1, 2)}",
                             **self.sometimes(0.9, rack=self.pick("r1", "r2"))})
            self.objects[-1]["status"] = {"allocatable": {"cpu": self.pick("2", "4"), GPU: "4", "pods": "20"},
                                          "conditions": [{"type": "Ready", "status": "True"}]}

    def add_flavor(self, group, index):
        labels = {"nodeLabels": {f"pool{group}": f"{self.name}-{index}"}}
        if self.uses_topology:
            spec = labels | self.sometimes(0.8, topologyName=self.name)
        else:
            spec = (self.sometimes(0.85, **labels)
                    | self.sometimes(0.2, nodeTaints=[SPOT | self.sometimes(0.2, effect="PreferNoSchedule")])
                    | self.sometimes(0.15, tolerations=[SPOT | {"operator": "Exists"}]))
        return self.add(KUEUE, "ResourceFlavor", f"{self.name}-f{group}{index}", spec)

    def resource_groups(self, has_parent):
        def quota(resource):
            nominal = self.pick(0, 2, 4, 6, 8, 12) + 6 * self.uses_topology
            limits = self.sometimes(0.3, borrowingLimit=self.pick(0, 2, 5))
            limits |= self.sometimes(0.3, lendingLimit=self.random.randint(0, nominal))
            return {"name": resource, "nominalQuota": nominal, **(limits if has_parent else {})}

        return [{"coveredResources": resources,
                 "flavors": [{"name": flavor, "resources": list(map(quota, resources))}
                             for flavor in self.random.sample(flavors,
                                                              len(flavors) - (len(flavors) > 1 and self.chance(0.2)))]}
                for resources, flavors in zip(self.groups, self.flavors)]

    def add_cohort(self, name, parent):
        if parent or self.chance(0.5):
            self.add(KUEUE, "Cohort", name, ({"parentName": parent} if parent else {})
                     | self.sometimes(0.5, resourceGroups=self.resource_groups(parent)))

    def add_queue(self, index):
        name, cohort = f"{self.name}-q{index}", self.cohorts and self.pick(*self.cohorts)
        fungibility = {"whenCanBorrow": self.pick("MayStopSearch", "TryNextFlavor"),
                       "whenCanPreempt": self.pick("MayStopSearch", "TryNextFlavor", "TryNextFlavor")}
        if set(fungibility.values()) == {"TryNextFlavor"}:
            fungibility |= self.sometimes(0.5,
                                          preference=self.pick("BorrowingOverPreemption", "PreemptionOverBorrowing"))
        spec = {"resourceGroups": self.resource_groups(cohort), "flavorFungibility": fungibility,
                "namespaceSelector": {"matchLabels": {"team": "a"}} if self.chance(0.12) else {},
                **({"cohortName": cohort} if cohort else {}), **self.sometimes(0.12, queueingStrategy="StrictFIFO"),
                **self.sometimes(0.2, preemption={"withinClusterQueue": self.pick("Never", "LowerPriority"),
                                                  "reclaimWithinCohort": self.pick("Never", "Any")})}
        if self.chance(0.02):
            spec["resourceGroups"][0]["flavors"][0]["name"] = "absent"
        if self.chance(0.04):
            spec["admissionChecksStrategy"] = {"admissionChecks": [
                {"name": name, **self.sometimes(0.5, onFlavors=[spec["resourceGroups"][0]["flavors"][0]["name"]])}]}
            self.add(KUEUE, "AdmissionCheck", name, {"controllerName": "example.com/check"})
            self.objects[-1]["status"] = {"conditions": [{"type": "Active", "status": "True", "reason": "Test",
                                                          "message": "",
                                                          "lastTransitionTime": "2026-01-01T00:00:00Z"}]}
        self.add(KUEUE, "ClusterQueue", name, spec)
        return self.add(KUEUE, "LocalQueue", "default" if not index and self.chance(0.15) else name,
                        {"clusterQueue": name},
                        namespace=self.name)

    def pod_template(self):
        wants_gpu = self.chance(0.5 if any(GPU in group for group in self.groups) else 0.03)
        resources = {"requests": {"cpu": self.pick("500m", "1", "1", "2")}, "limits": {GPU: "1"} if wants_gpu else {}}
        pools = [f"{self.name}-{index}" for index in range(2)]
        term = {"matchExpressions": [{"key": "pool0", "operator": self.pick("In", "NotIn"),
                                      "values": [self.pick(*pools)]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        return {"metadata": {}, "spec": {
            "restartPolicy": "Never",
            "containers": [{"name": "main", "image": "example.invalid/app", "resources": resources}],
            **self.sometimes(0.15, nodeSelector={self.pick("pool0", "pool1"): self.pick(*pools)}),
            **self.sometimes(0.1, affinity={"nodeAffinity": required}),
            **self.sometimes(0.4, tolerations=[SPOT | {"operator": "Exists"}])}}

    def add_workload(self, index):
        self.workloads.append({
            "apiVersion": KUEUE, "kind": "Workload", "metadata": {"name": f"old{index}", "namespace": self.name},
            "spec": {"queueName": self.pick(*self.queues),
                     "podSets": [{"name": "main", "count": self.pick(1, 2, 3, 5), "template": self.pod_template()}]}})

    def asked_template(self):
        template = self.pod_template()
        if self.uses_topology and self.chance(0.8):
            mode = self.pick("required", "required", "preferred")
            template["metadata"]["annotations"] = {
                f"kueue.x-k8s.io/podset-{mode}-topology": self.pick("rack", "rack", "kubernetes.io/hostname", "pool0")}
        return template

    def asked(self, version, kind, spec, may_default=False, **metadata):
        queue = self.queues[0] if self.chance(0.98) else "absent"
        labels = {} if queue == "default" and may_default else {QUEUE_LABEL: queue}
        return {"apiVersion": version, "kind": kind, "spec": spec,
                "metadata": {"name": self.name, "namespace": self.name, "labels": labels, **metadata}}

    def batch_job(self):
        pods = self.pick(1, 2, 3, 4, 6, 9)
        shrinks = pods > 2 and self.chance(0.4)
        least = {"kueue.x-k8s.io/job-min-parallelism": str(self.random.randrange(1, pods))} if shrinks else {}
        return self.asked("batch/v1", "Job", {"parallelism": pods, "template": self.asked_template()}, True,
                          annotations=least)

    def jobset(self):
        return self.asked("jobset.x-k8s.io/v1alpha2", "JobSet", {"suspend": True, "replicatedJobs": [
            {"name": f"role{index}", "replicas": self.pick(1, 1, 2),
             "template": {"spec": {"parallelism": self.pick(1, 2), "template": self.asked_template()}}}
            for index in range(self.pick(2, 2, 3))]})

    def deployment(self):
        return self.asked("apps/v1", "Deployment", {"replicas": self.pick(2, 5, 9), "template": self.asked_template()})

    def has_queue(self):
        return bool(self.job["metadata"]["labels"]) or all(obj["metadata"]["name"] != "default"
                                                           for obj, _ in self.changes)

    def submitted(self):
        """What Kueue is given. A Deployment's pods are made here, with the label that its webhook would pass on."""
        if self.job["kind"] != "Deployment":
            return [self.job]
        return [{"apiVersion": "v1", "kind": "Pod", "spec": self.job["spec"]["template"]["spec"],
                 "metadata": self.job["metadata"] | {"name": f"{self.name}-{index}"}}
                for index in range(self.job["spec"]["replicas"])]
