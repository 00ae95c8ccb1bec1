"""Scenarios for the differential test in which replicas claim devices through Dynamic Resource Allocation."""

import re

from fit_scenarios import Scenario

API = "resource.k8s.io/v1"
MODELS = {"Small T4": ("16Gi", "7.5.0"), "Large A100": ("40Gi", "8.0.0"), "Huge H100": ("81559Mi", "9.0.0-rc.1")}
# A stands for the device's attributes and C for its capacities. Only some devices have `fast`.
SELECTORS = [
    "A.model == 'Large A100'", "A.model != 'Small T4'", "A['model'] in ['Small T4', 'Huge H100']",
    "A.model.lowerAscii().matches('^.*[ah]100$')", r"A.model.matches(r'(?i)\b(t|a)\d{1,3}\b')",
    "A.model.startsWith('H') || A.model.endsWith('4')", "!A.model.contains('ge')", "A.model.size() > 8",
    "A.model.split(' ')[1] == 'T4'", "A.model.substring(6) != 'T4'", "A.model.replace('00', '') == 'Huge H1'",
    "A.model.upperAscii().indexOf('E') == 3",
    "A.index < 3", "A.index % 2 == 0", "A.index * 2 - 1 >= A.numa", "A.index in [0, 2, 3, 5]", "A.index > 0.5",
    "string(A.index) + 'x' != '1x'", "A.index != '1'", "A.numa == 0 ? A.index > 0 : true",
    "has(A.fast)", "'fast' in A && A.fast", "A.?fast.orValue(true)", "A[?'fast'].hasValue()", "A.fast || A.index >= 0",
    "device.attributes['other.test'].?x.orValue(A.numa) == 1", "!('other.test' in device.attributes)",
    "device.attributes['bus.test'].root == 'r0'", "A.exists(name, name.startsWith('f'))", "size(A) > 4",
    "C.memory.compareTo(quantity('40Gi')) >= 0", "C.memory.isLessThan(quantity('80Gi'))",
    "C.memory.add(1).isGreaterThan(quantity('16Gi'))", "C.memory == quantity('16384Mi')",
    "C.memory.asInteger() / 1073741824 > 20", "A.compute.isGreaterThan(semver('7.5.0'))",
    "A.compute.compareTo(semver('9.0.0')) < 0", "A.compute.major() == 8 || A.compute.minor() == 5",
    "A.compute != '8.0.0'", "cel.bind(own, A, own.index > 0 && own.numa < 2)",
    "['T4', 'A100'].exists(each, A.model.endsWith(each))", "[1, 2].all(each, A.index != each)",
    "[0, 1, 2].filter(each, each <= A.index).map(each, each + 1).exists_one(each, each == 2)"]
FAULTY_SELECTORS = ["A.fast", "6 / A.index > 1", "A.model.charAt(0) == 'L'"]


def resource(kind, name, spec, namespace=None):
    return {"apiVersion": API, "kind": kind, "spec": spec,
            "metadata": {"name": name} | ({"namespace": namespace} if namespace else {})}


def cel(expression):
    return {"cel": {"expression": expression}}


def label_selector(key, value):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]}


class Devices(Scenario):
    """The scenario makes each replica's claims from their templates, so that a quota refuses them to its face."""

    GATES = ("DRAPartitionableDevices", "DRADeviceTaints")
    APIS = ("resource.k8s.io/v1alpha3",)
    EXACT_SHARE = 0.6

    def __init__(self, seed):
        super().__init__(seed)
        if self.chance(0.85):
            self.simplify()
        self.own, self.templates, self.held = [], {}, []
        self.partitioned, self.tainted = self.chance(0.15), self.chance(0.25)
        for kind in ("gpu", "nic"):
            self.own.append(resource("DeviceClass", self.driver(kind), self.class_spec(kind)))
        for node in self.nodes:
            self.equip(node["metadata"]["name"])
        self.attach_to_network()
        if self.tainted and self.chance(0.5):
            self.own.append(self.taint_rule())
        self.add_claims()
        if self.chance(0.1):
            key = self.pick("count/resourceclaims.resource.k8s.io",
                            f"{self.driver('gpu')}.deviceclass.resource.k8s.io/devices")
            self.policies.append({"apiVersion": "v1", "kind": "ResourceQuota",
                                  "metadata": {"name": "devices", "namespace": self.namespace},
                                  "spec": {"hard": {key: self.pick("3", "5", "40")}}})

    def driver(self, kind):
        return f"{kind}.{self.name}.test"

    def class_spec(self, kind):
        return {"selectors": [cel(f"device.driver == '{self.driver(kind)}'")]}

    def device(self, index, model):
        memory, compute = MODELS[model]
        attributes = {"model": {"string": model}, "index": {"int": index}, "numa": {"int": self.pick(0, 1)},
                      "compute": {"version": compute}, "bus.test/root": {"string": self.pick("r0", "r1", "r2")}}
        if self.chance(0.6):
            attributes["fast"] = {"bool": self.chance(0.7)}
        device = {"name": f"d{index}", "attributes": attributes, "capacity": {"memory": {"value": memory}}}
        if self.tainted and self.chance(0.25):
            device["taints"] = [{"key": self.pick("hot", "old"), "value": "yes", "effect": "NoSchedule"}]
        return device

    def devices(self, count):
        model, mixed = self.pick(*MODELS), self.chance(0.5)
        return [self.device(index, self.pick(*MODELS) if mixed else model) for index in range(count)]

    def partition(self, spec):
        """Makes the devices overlapping parts of two cards."""
        spec["sharedCounters"] = [{"name": card, "counters": {"cores": {"value": "7"}, "memory": {"value": "40Gi"}}}
                                  for card in ("left", "right")]
        for device in spec["devices"]:
            device["consumesCounters"] = [{"counterSet": self.pick("left", "right"), "counters": {
                "cores": {"value": self.pick("1", "2", "3", "7")}, "memory": {"value": self.pick("5Gi", "20Gi")}}}]

    def add_pool(self, kind, pool, devices, reach, slices=1):
        declared = slices + ("nodeName" in reach and self.chance(0.015))
        for number in range(slices):
            spec = {"driver": self.driver(kind), "devices": devices[number::slices], **reach,
                    "pool": {"name": pool, "generation": 2, "resourceSliceCount": declared}}
            if self.partitioned and kind == "gpu" and spec["devices"]:
                self.partition(spec)
            self.own.append(resource("ResourceSlice", f"{pool}-{kind}-{number}", spec))
        if "nodeName" in reach and self.chance(0.1):
            self.own.append(resource("ResourceSlice", f"{pool}-{kind}-outdated", {
                "driver": self.driver(kind), "devices": self.devices(7), **reach,
                "pool": {"name": pool, "generation": 1, "resourceSliceCount": 1}}))
        for device in devices:
            if self.chance(0.12):
                self.hold(kind, pool, device, reach.get("nodeName"))

    def result(self, kind, pool, device):
        return {"request": "one", "driver": self.driver(kind), "pool": pool, "device": device["name"]}

    def hold(self, kind, pool, device, node):
        """Makes a claim that has the device. Its consumer need not exist, as no controller looks."""
        name = f"held-{len(self.held)}"
        admin = {"adminAccess": True} if self.chance(0.1) else {}
        claim = resource("ResourceClaim", name, {"devices": {"requests": [
            {"name": "one", "exactly": {"deviceClassName": self.driver(kind), **admin}}]}}, self.namespace)
        allocation = {"devices": {"results": [self.result(kind, pool, device) | admin]}}
        if node:
            allocation["nodeSelector"] = {"nodeSelectorTerms": [
                {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}
        claim["status"] = {"allocation": allocation, "reservedFor": [{"resource": "pods", "name": name, "uid": name}]}
        self.held.append(name)
        self.own.append(claim)

    def equip(self, node):
        if self.chance(0.85):
            self.add_pool("gpu", node, self.devices(self.random.randint(1, 8)), {"nodeName": node},
                          self.pick(1, 1, 1, 2, 3))

    def attach_to_network(self):
        """NICs belong to nodes, to zones or to everyone."""
        how = self.pick("nodes", "nodes", "nodes", "zones", "all", "each", "mixed")
        zones = {zone: {"nodeSelector": label_selector(self.key("zone"), zone)} for zone in "xyz"}
        for node in self.nodes if how in ("nodes", "mixed") else []:
            name = node["metadata"]["name"]
            self.add_pool("nic", name, self.devices(self.random.randint(1, 4)), {"nodeName": name})
        for zone, reach in zones.items() if how in ("zones", "mixed") else []:
            self.add_pool("nic", f"{self.name}-{zone}", self.devices(self.random.randint(1, 5)), reach)
        if how == "all":
            self.add_pool("nic", self.name, self.devices(self.random.randint(2, 9)), {"allNodes": True})
        if how == "each":
            reaches = self.pick(list(zones.values()), [{"nodeName": node["metadata"]["name"]} for node in self.nodes])
            self.add_pool("nic", self.name, [device | self.pick(*reaches) for device in self.devices(10)],
                          {"perDeviceNodeSelection": True})

    def taint_rule(self):
        selector = self.pick({"device": "d1"}, {"pool": self.nodes[0]["metadata"]["name"]},
                             {"deviceClassName": self.driver("gpu"), "selectors": [self.device_selector("gpu")]})
        return resource("DeviceTaintRule", self.name, {
            "deviceSelector": {"driver": self.driver("gpu"), **selector},
            "taint": {"key": "hot", "effect": "NoSchedule"}}) | {"apiVersion": self.APIS[0]}

    def device_selector(self, kind):
        expression = self.pick(*(FAULTY_SELECTORS if self.chance(0.04) else SELECTORS))
        for short, field in (("A", "attributes"), ("C", "capacity")):
            expression = re.sub(rf"(?<!['\w]){short}\b", f"device.{field}['{self.driver(kind)}']", expression)
        return cel(expression)

    def choice(self, kind):
        choice = {"deviceClassName": self.driver(kind) if self.chance(0.99) else "missing"}
        choice |= {"allocationMode": "All"} if self.chance(0.08) else {"count": self.pick(1, 1, 1, 1, 2, 2, 3)}
        if self.chance(0.55):
            choice["selectors"] = [self.device_selector(kind) for _ in range(self.pick(1, 1, 1, 2))]
        if self.tainted and self.chance(0.5):
            choice["tolerations"] = [self.pick({"key": "hot", "operator": "Exists"}, {"key": "old", "value": "yes"},
                                               {"operator": "Exists", "effect": "NoExecute"})]
        return choice

    def request(self, index):
        kind = self.pick("gpu", "gpu", "nic")
        if self.chance(0.2):
            return {"name": f"r{index}", "firstAvailable": [
                {"name": f"s{i}", **self.choice(self.pick(kind, kind, "gpu"))} for i in range(self.pick(2, 2, 3))]}
        admin = {"adminAccess": True} if self.chance(0.05) else {}
        return {"name": f"r{index}", "exactly": self.choice(kind) | admin}

    def constraint(self, names):
        return {"matchAttribute": self.pick("bus.test/root", "bus.test/root", f"{self.driver('gpu')}/numa"),
                "requests": self.some(names, len(names)) if self.chance(0.3) else []}

    def claim_spec(self):
        requests = [self.request(index) for index in range(self.pick(1, 1, 1, 2, 2))]
        names = [request["name"] for request in requests]
        names += [f"{request['name']}/s1" for request in requests if "firstAvailable" in request]
        return {"devices": {"requests": requests, "constraints": [self.constraint(names)] * self.chance(0.3)}}

    def add_claims(self):
        claims = self.template["spec"]["resourceClaims"] = []
        for name in ("first", "second")[:self.pick(1, 1, 1, 2)]:
            if self.held and self.chance(0.06):
                claims.append({"name": name, "resourceClaimName": self.held.pop()})
            elif self.chance(0.12):
                self.own.append(resource("ResourceClaim", name, self.claim_spec(), self.namespace))
                claims.append({"name": name, "resourceClaimName": name})
            else:
                self.templates[name] = self.claim_spec()
                self.own.append(resource("ResourceClaimTemplate", name, {"spec": self.templates[name]}, self.namespace))
                claims.append({"name": name, "resourceClaimTemplateName": name})

    def set_up(self, api):
        policies, self.policies = self.policies, []
        super().set_up(api)
        api.call("PATCH", f"/api/v1/namespaces/{self.namespace}",
                 {"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}})
        self.policies = policies
        for obj in self.own + policies:
            api.create(obj)

    @classmethod
    def catch_up(cls, api, name):
        driver = f"{name}.test"
        api.create(resource("DeviceClass", name, {"selectors": [cel(f"device.driver == '{driver}'")]}))
        api.create(resource("ResourceSlice", name, {"driver": driver, "nodeName": name, "devices": [{"name": "one"}],
                                                    "pool": {"name": name, "generation": 1, "resourceSliceCount": 1}}))
        api.create(resource("ResourceClaim", name, {"devices": {"requests": [
            {"name": "one", "exactly": {"deviceClassName": name}}]}}, "default"))
        api.catch_up(name, resourceClaims=[{"name": "one", "resourceClaimName": name}])

    def replica(self, index):
        *objects, pod = super().replica(index)
        for claim in pod["spec"].get("resourceClaims", []):
            if template := claim.pop("resourceClaimTemplateName", None):
                claim["resourceClaimName"] = f"{template}-{index}"
                objects.append(resource("ResourceClaim", claim["resourceClaimName"], self.templates[template],
                                        self.namespace))
        return objects + [pod]

    def burst(self, answer):
        return 1

    def verdict(self, pod):
        """An allocator that gives up, as on a selector that fails, is an error and not a refusal."""
        return super().verdict(pod) or next((condition["message"] for condition in pod["status"].get("conditions", [])
                                             if condition.get("reason") == "SchedulerError"), None)


FAMILY = Devices
