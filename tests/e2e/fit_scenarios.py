"""Seeded scenarios for the differential test: some nodes, what runs on them, and one pod template.

Many scenarios share a cluster at once. Each has label keys and namespaces of its own, so none sees another.
Each file fit_scenarios_NAME.py adds a family of them: its FAMILY is a subclass of Scenario."""

import random

from fit_trial import Trial

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GPU, BATCH_CPU, HUGE_PAGES = "example.com/gpu", "kubernetes.io/batch-cpu", "hugepages-2Mi"
APPS = ["web", "db", "cache"]
TAINTS = [
    {"key": "dedicated", "value": "ml", "effect": "NoSchedule"},
    {"key": "dedicated", "value": "db", "effect": "NoExecute"},
    {"key": "spot", "effect": "NoSchedule"},
    {"key": "soft", "effect": "PreferNoSchedule"},
    {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"},
]
TOLERATIONS = [
    {"key": "dedicated", "value": "ml"},
    {"key": "dedicated", "operator": "Exists"},
    {"key": "dedicated", "operator": "Equal", "value": "db", "effect": "NoSchedule"},
    {"key": "spot", "operator": "Exists", "effect": "NoSchedule"},
    {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
    {"key": "node.kubernetes.io/unreachable", "value": "never"},
    {"operator": "Exists", "effect": "NoExecute"},
    {"operator": "Exists"},
]


def ranked(priority, preempts=True):
    """The name of the PriorityClass for one of PRIORITIES."""
    return f"rank{priority}" + ("" if preempts else "-patient")


def priority_class(name, value, **more):
    return {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value,
            **more}


PRIORITIES = (-10, 0, 10, 20, 30, 40)
PRIORITY_CLASSES = [priority_class("usual", 0, globalDefault=True), priority_class("special", 0),
                    *(priority_class(ranked(value), value) for value in PRIORITIES),
                    *(priority_class(ranked(value, False), value, preemptionPolicy="Never") for value in PRIORITIES)]


class Scenario(Trial):
    """Every pod here has priority 0, so nothing is preempted."""

    def __init__(self, seed):
        super().__init__(seed)
        self.random = random.Random(seed)
        self.nodes = [self.node(i) for i in range(self.random.randint(3, 7))]
        self.pods = [self.running_pod(i) for i in range(self.random.randint(0, 7))]
        self.template = self.pod_template()
        self.policies += [self.limit_range()] * self.chance(0.17)
        self.policies += [self.quota(i) for i in range(2) if self.chance(0.12)]

    def simplify(self):
        """Drops what most often leaves room for no replica, so that a family's own limit is the one that decides."""
        self.policies = []
        for field in ("affinity", "topologySpreadConstraints", "runtimeClassName", "priorityClassName", "resources"):
            self.template["spec"].pop(field, None)
        self.template["spec"] |= {"nodeSelector": {"scenario": self.name}, "hostNetwork": False, "initContainers": [],
                                  "containers": [{"name": "app0", "image": "example.invalid/app",
                                                  "resources": {"requests": {"cpu": "250m"}, "limits": {}}}]}

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def some(self, choices, most):
        return self.random.sample(choices, self.random.randint(1, most))

    def key(self, name):
        return f"{self.name}.test/{name}"

    def topology_key(self):
        """Hosts lie in racks and racks in zones; pools cut across them."""
        return self.key(self.pick("host", "host", "host", "zone", "zone", "zone", "rack", "pool"))

    def node(self, index):
        zone = self.pick(*"xyz")
        labels = {self.key("host"): f"n{index}", self.key("zone"): zone, self.key("rack"): zone + self.pick(*"12"),
                  self.key("pool"): self.pick(*"pq"), self.key("generation"): self.pick("3", "4", "5", "10")}
        labels = {key: value for key, value in labels.items() if self.chance(0.96)} | {"scenario": self.name}
        has = {"cpu": self.pick("3500m", "4", "6", "8"), "memory": self.pick("4Gi", "7.5Gi", "16393060Ki"),
               "ephemeral-storage": self.pick("10G", "50Gi"), "pods": self.pick("3", "4", "6", "8")}
        for name, amounts in ((GPU, "0248"), (BATCH_CPU, ["1500", "3k"]), (HUGE_PAGES, ["0", "64Mi"])):
            if self.chance(0.75):
                has[name] = self.pick(*amounts)
        spec = {"unschedulable": self.chance(0.07), "taints": [self.pick(*TAINTS)] * self.chance(0.22)}
        return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"{self.name}-n{index}", "labels": labels},
                "spec": spec, "status": {"capacity": has, "allocatable": has}}

    def resources(self):
        requests, limits = {}, {}
        for name, small, large in (("cpu", ["100m", "250m", "0.5", "700m"], ["750m", "1"]),
                                   ("memory", ["0.1Gi", "512Mi", "1e9"], ["1Gi", "1.5Gi"])):
            if self.chance(0.75):
                requests[name] = self.pick(*small)
            if self.chance(0.4):
                limits[name] = self.pick(*large)
        if self.chance(0.1):
            requests["ephemeral-storage"] = self.pick("3G", "9Gi")
        for name, amounts in ((GPU, "12"), (BATCH_CPU, ["500", "1k"]), (HUGE_PAGES, ["20Mi"])):
            if self.chance(0.05) and (requests or limits):
                limits[name] = self.pick(*amounts)
                requests.setdefault("cpu", "100m")  # huge pages need one
        return {"requests": requests, "limits": limits}

    def pod_spec(self):
        def container(name, **more):
            return {"name": name, "image": "example.invalid/app", "resources": self.resources(), **more}

        spec = {"containers": [container(f"app{i}") for i in range(self.pick(1, 1, 1, 2))],
                "initContainers": [container(f"init{i}", **({"restartPolicy": "Always"} if self.chance(0.5) else {}))
                                   for i in range(self.pick(0, 0, 0, 1, 2))],
                "automountServiceAccountToken": False}
        everyone = spec["containers"] + spec["initContainers"]
        if self.chance(0.1) and not any(HUGE_PAGES in each["resources"]["limits"] for each in everyone):
            spec["resources"] = self.pick({"requests": {"cpu": "3"}}, {"limits": {"cpu": "3", "memory": "5Gi"}},
                                          {"requests": {"memory": "5Gi"}, "limits": {"cpu": "3"}})
            for each in everyone[3:]:
                each["resources"] = {}
        if self.chance(0.18):
            port = {"containerPort": self.pick(80, 80, 443), "protocol": self.pick("TCP", "TCP", "UDP")}
            if self.chance(0.3):
                spec["hostNetwork"] = True
            else:
                port |= {"hostPort": port["containerPort"], "hostIP": self.pick("", "", "10.0.0.1", "10.0.0.2")}
            self.pick(*everyone)["ports"] = [port]
        return spec

    def labels(self):
        return {"app": self.pick(*APPS)} | ({"track": self.pick("stable", "canary")} if self.chance(0.5) else {})

    def selector(self, own_app):
        app = own_app if self.chance(0.8) else self.pick(*APPS)
        if self.chance(0.7):
            return {"labelSelector": {"matchLabels": {"app": app}}}
        return self.pick(
            {"labelSelector": {"matchExpressions": [{"key": "app", "operator": "In", "values": [app, "db"]}]}},
            {"labelSelector": {"matchExpressions": [{"key": "track", "operator": "NotIn", "values": ["canary"]}]}},
            {"labelSelector": {"matchExpressions": [{"key": "track", "operator": "Exists"}]}},
            {"labelSelector": {"matchExpressions": [{"key": "track", "operator": "DoesNotExist"}]}},
            {"labelSelector": {"matchLabels": {"app": app}}, "matchLabelKeys": ["track"]},
            {"labelSelector": {}},
            {})

    def term(self, own_app):
        term = {"topologyKey": self.topology_key()} | self.selector(own_app)
        if "matchLabelKeys" in term and self.chance(0.5):
            term["mismatchLabelKeys"] = term.pop("matchLabelKeys")
        # A bound pod that repels another scenario's replicas, on any node, would switch on the scheduler's filter for
        # that scenario's nominated pods. Families with gates of their own never share a batch with those.
        own = {"scenario": self.name}
        everywhere = {} if self.GATES else {"matchLabels": own}
        if self.chance(0.3):
            term |= self.pick({"namespaces": [self.neighbour]}, {"namespaces": [self.namespace, self.neighbour]},
                              {"namespaceSelector": everywhere},
                              {"namespaceSelector": {"matchLabels": own | {"team": self.pick(*"ab")}}})
        return term

    def running_pod(self, index):
        labels, spec = self.labels(), self.pod_spec()
        spec["nodeName"] = self.pick(*self.nodes)["metadata"]["name"]
        if self.chance(0.12):
            spec["affinity"] = {"podAntiAffinity": {REQUIRED: [self.term(labels["app"])]}}
        namespace = self.pick(self.namespace, self.namespace, self.namespace, self.neighbour)
        pod = {"apiVersion": "v1", "kind": "Pod", "spec": spec,
               "metadata": {"name": f"{self.name}-old{index}", "namespace": namespace, "labels": labels}}
        return {"pod": pod, "status": self.status(), "terminating": self.chance(0.1)}

    def status(self):
        if self.chance(0.1):
            return {"phase": self.pick("Succeeded", "Failed")}
        if not self.chance(0.15):
            return None
        resizing = {"name": "app0", "image": "example.invalid/app", "imageID": "", "ready": True, "restartCount": 0,
                    "resources": {"requests": {"cpu": self.pick("50m", "1500m")}},
                    "allocatedResources": {"cpu": self.pick("50m", "1")}}
        pending = {"type": "PodResizePending", "status": "True", "reason": self.pick("Infeasible", "Deferred")}
        return {"phase": "Running", "containerStatuses": [resizing], "conditions": [pending] * self.chance(0.6)}

    def node_term(self):
        if self.chance(0.15):
            name = self.pick(*self.nodes)["metadata"]["name"]
            return {"matchFields": [{"key": "metadata.name", "operator": self.pick("In", "NotIn"), "values": [name]}]}
        return {"matchExpressions": self.some([
            {"key": self.key("zone"), "operator": "In", "values": self.random.sample("xyz", 2)},
            {"key": self.key("pool"), "operator": "NotIn", "values": ["p"]},
            {"key": self.key("rack"), "operator": self.pick("Exists", "Exists", "DoesNotExist")},
            {"key": self.key("generation"), "operator": self.pick("Gt", "Lt"), "values": [self.pick("3", "5")]}], 2)}

    def spreads(self, own_app):
        spreads = {}
        for _ in range(self.pick(1, 1, 2, 2, 3)):
            spread = {"topologyKey": self.topology_key(), "maxSkew": self.pick(1, 1, 2, 3),
                      "whenUnsatisfiable": "DoNotSchedule" if self.chance(0.9) else "ScheduleAnyway"}
            for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
                if self.chance(0.3):
                    spread[policy] = self.pick("Honor", "Ignore")
            if spread["whenUnsatisfiable"] == "DoNotSchedule" and self.chance(0.15):
                spread["minDomains"] = self.pick(2, 3, 4)
            spreads[spread["topologyKey"]] = spread | self.selector(own_app)
        return list(spreads.values())

    def runtime_class(self):
        scheduling = {"tolerations": [self.pick(*TOLERATIONS)]}
        if self.chance(0.5):
            scheduling["nodeSelector"] = {self.key("pool"): "p"}
        return {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "sandbox",
                "metadata": {"name": self.name, "labels": {"scenario": self.name}}, "scheduling": scheduling,
                "overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}}}

    def pod_template(self):
        labels, spec = self.labels(), self.pod_spec()
        app, affinity = labels["app"], spec.setdefault("affinity", {})
        spec["nodeSelector"] = {"scenario": self.name}
        if self.chance(0.12):
            spec["nodeSelector"][self.key("pool")] = self.pick(*"pq")
        if self.chance(0.4):
            spec["tolerations"] = self.some(TOLERATIONS, 2)
        if self.chance(0.25):
            terms = [self.node_term() for _ in range(self.pick(1, 2))]
            affinity["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": terms}}
        for kind, probability in (("podAffinity", 0.15), ("podAntiAffinity", 0.28)):
            if self.chance(probability):
                affinity[kind] = {REQUIRED: [self.term(app) for _ in range(self.pick(1, 1, 1, 2))]}
        if self.chance(0.5):
            spec["topologySpreadConstraints"] = self.spreads(app)
        if self.chance(0.12):
            spec["runtimeClassName"] = self.name
            self.policies += [self.runtime_class()] * self.chance(0.9)
        if self.chance(0.15):
            spec["priorityClassName"] = self.pick(*["special"] * 7, "missing")
        if self.chance(0.1):
            spec["activeDeadlineSeconds"] = 86400
        return {"metadata": {"labels": labels}, "spec": spec}

    def namespaced(self, kind, name, spec):
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": self.namespace},
                "spec": spec}

    def limit_range(self):
        container = self.pick({"default": {"cpu": "900m", "memory": "2Gi"}},
                              {"default": {"cpu": "600m"}, "defaultRequest": {"cpu": "300m", "memory": "1Gi"}},
                              {"max": {"cpu": "1"}, "min": {"memory": "200Mi"}},
                              {"default": {"cpu": "1"}, "maxLimitRequestRatio": {"cpu": "4"}})
        pod = self.pick({"max": {"cpu": "2"}}, {"min": {"cpu": "300m"}})
        return self.namespaced("LimitRange", "limits", {
            "limits": [{"type": "Container"} | container] + [{"type": "Pod"} | pod] * self.chance(0.25)})

    def quota(self, index):
        lines = [("pods", "6"), ("requests.cpu", "7"), ("cpu", "9500m"), ("requests.memory", "12Gi"),
                 ("limits.cpu", "8"), ("limits.memory", "14Gi")]
        if self.chance(0.6):
            lines += [("count/pods", "8"), (f"requests.{GPU}", "3"), (f"requests.{BATCH_CPU}", "1k"),
                      ("requests.ephemeral-storage", "20G"), (f"requests.{HUGE_PAGES}", "50Mi")] * 2
            return self.namespaced("ResourceQuota", f"quota{index}", {"hard": dict(self.some(lines, 3))})
        scope = self.pick(
            {"scopes": [self.pick("Terminating", "NotTerminating", "NotBestEffort", "CrossNamespacePodAffinity")]},
            {"scopes": ["BestEffort"], "hard": {"pods": "3"}},
            {"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": self.pick("In", "NotIn"),
                                                     "values": [self.pick("usual", "special")]}]}})
        return self.namespaced("ResourceQuota", f"quota{index}", {"hard": dict(self.some(lines, 2))} | scope)


FAMILY = Scenario
