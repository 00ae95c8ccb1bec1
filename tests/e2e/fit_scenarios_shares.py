"""Scenarios for two features of DRA that are alpha in 1.34: shares of a device, and extended resources."""

import uuid

from fit_scenarios_devices import Devices

ROUNDINGS = [None, {"default": "2"}, {"default": "2", "validValues": ["2", "4", "6"]},
             {"default": "4", "validRange": {"min": "2", "step": "2", "max": "6"}}]


class Shares(Devices):
    GATES = Devices.GATES + ("DRAConsumableCapacity", "DRAExtendedResource")
    EXACT_SHARE = 0.45

    def __init__(self, seed):
        self.extended = seed // 7 % 2
        super().__init__(seed)
        self.simplify_pod()

    def simplify_pod(self):
        """With DRAExtendedResource, Kubernetes 1.34 overlooks that a node lacks other scalar resources."""
        quotas = [policy for policy in self.policies if policy["metadata"]["name"] == "devices"]
        self.simplify()
        self.policies = quotas
        if self.extended:
            self.ask_by_name()

    def class_spec(self, kind):
        return super().class_spec(kind) | ({"extendedResourceName": self.key(kind)} if self.extended else {})

    def ask_by_name(self):
        spec = self.template["spec"]
        if self.chance(0.8):
            spec["resourceClaims"] = []
        spec["containers"].append({"name": "app1", "image": "example.invalid/app"})
        spec["initContainers"] = [{"name": "init", "image": "example.invalid/app"}] * self.chance(0.1)
        for container in self.some(spec["containers"], 2) + spec["initContainers"]:
            limits = {self.key(self.pick("gpu", "gpu", "nic")): self.pick(*"112")}
            container.setdefault("resources", {})["limits"] = limits
        for node in self.nodes:
            if self.chance(0.2):
                node["status"]["allocatable"][self.key("gpu")] = self.pick(*"0234444")

    def add_pool(self, kind, pool, devices, reach, slices=1):
        """Kubernetes 1.34 counts shares rightly only where each device has a slice of its own."""
        if self.extended:
            devices, slices = devices if len(devices) > 1 else [], 1
        elif kind == "nic":
            devices = devices[:3]
            slices = len(devices) if self.chance(0.9) else 1
            for device in devices:
                rounding = self.pick(*ROUNDINGS)
                device["allowMultipleAllocations"] = True
                device["capacity"] = {"lanes": {"value": self.pick("8", "12")} | (
                    {"requestPolicy": rounding} if rounding else {})}
        super().add_pool(kind, pool, devices, reach, slices)

    def result(self, kind, pool, device):
        share = {"shareID": str(uuid.UUID(int=self.random.getrandbits(128))), "consumedCapacity": {"lanes": "4"}}
        return super().result(kind, pool, device) | (share if device.get("allowMultipleAllocations") else {})

    def device_selector(self, kind):
        selector = super().device_selector(kind)
        return self.device_selector(kind) if kind == "nic" and "memory" in str(selector) else selector

    def request(self, index):
        if self.extended or self.chance(0.3):
            return super().request(index)
        return {"name": f"r{index}", "exactly": self.choice("nic")}

    def choice(self, kind):
        """With DRAConsumableCapacity, Kubernetes 1.34 crashes on a request for more devices than a slice has."""
        choice = super().choice(kind) | {"allocationMode": "ExactCount", "count": self.pick(1, 1 + self.extended)}
        if kind == "nic" and not self.extended:
            if self.chance(0.8):
                choice["capacity"] = {"requests": {"lanes": self.pick("1", "3", "5", "7", "2500m")}}
        elif self.chance(0.15):
            choice["capacity"] = {"requests": {"memory": "20Gi"}}
        return choice

    def constraint(self, names):
        return {"distinctAttribute": "bus.test/root"} if self.chance(0.2) else super().constraint(names)


FAMILY = Shares
