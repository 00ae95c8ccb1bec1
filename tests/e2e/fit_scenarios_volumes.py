"""Scenarios with volumes. The test plays the provisioner, and the controller that completes a binding."""

import copy

from fit_scenarios import Scenario
from fit_trial import BOUND
from labkit import node_object

STORAGE = "storage.k8s.io/v1"
ZONE, BETA_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
EBS, EBS_ZONE = "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
COMPLETED = {"pv.kubernetes.io/bind-completed": "yes"}
RWO, RWX, RWOP = "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"


def api_object(version, kind, name, metadata=(), **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **dict(metadata)}, **fields}


def storage_class(name, provisioner, waits=True, **fields):
    return api_object(STORAGE, "StorageClass", name, provisioner=provisioner,
                      volumeBindingMode="WaitForFirstConsumer" if waits else "Immediate", **fields)


def claim_spec(class_name, gib, mode=RWO, **more):
    return {"storageClassName": class_name, "accessModes": [mode], "resources": {"requests": {"storage": f"{gib}Gi"}},
            **more}


def affinity(**by_key):
    expressions = [{"key": key, "operator": "In", "values": values} for key, values in by_key.items()]
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": expressions}]}}} if by_key else {}


def gib_of(quantity):
    return int(quantity.removesuffix("Gi"))


class Volumes(Scenario):
    CONTROLLERS = ("ephemeral-volume-controller",)
    EXACT_SHARE = 0.55

    def __init__(self, seed):
        super().__init__(seed)
        if self.chance(0.75):
            self.simplify()
            self.template["spec"]["containers"][0]["resources"]["requests"]["cpu"] = self.pick("1", "1500m", "2")
        self.policies = [policy for policy in self.policies if policy["kind"] != "ResourceQuota"]
        self.driver, self.topology = f"{self.name}.csi.test", self.pick("zone", "zone", "host", None)
        self.volumes = self.template["spec"]["volumes"] = []
        self.templates, self.new_claims, self.terminating = [], [], []
        self.capacities, self.existing, self.provisioned = [], set(), set()
        self.running_ordinals, self.fault = [], None
        self.one_by_one, self.started = False, False
        self.add_drivers()
        self.add_classes()
        for index in range(self.pick(0, 2, 4)):
            self.add_attached(index)
        features = [self.bound_claim, self.bound_claim, self.claim_templates, self.claim_templates,
                    self.claim_templates, self.ephemeral_volume, self.unbound_claim, self.unbound_claim,
                    self.inline_disk]
        for feature in dict.fromkeys(self.some(features, 2) + [self.broken_claim] * self.chance(0.05)):
            feature()
            self.seen[feature.__name__] += 1

    def add_drivers(self):
        self.reports_capacity = self.topology and self.chance(0.3)
        self.objects.append(api_object(STORAGE, "CSIDriver", self.driver,
                                       spec={"storageCapacity": bool(self.reports_capacity)}))
        for node in self.nodes:
            labels, name = node["metadata"]["labels"], node["metadata"]["name"]
            zone = labels.setdefault(self.key("zone"), "x")
            labels.setdefault(self.key("host"), name)
            labels |= {key: zone for key in (ZONE, BETA_ZONE, EBS_ZONE) if self.chance(0.6)}
            drivers = [{"name": driver, "nodeID": name, "topologyKeys": keys,
                        **({"allocatable": {"count": self.pick(0, 1, 2, 3, 4, 6)}} if self.chance(0.7) else {})}
                       for driver,
                       keys in ((self.driver, [self.key(self.topology)] if self.topology else []), (EBS, []))]
            migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
            if self.chance(0.95):
                self.objects.append(api_object(STORAGE, "CSINode", name,
                                               {"annotations": migrated if self.chance(0.7) else {}},
                                               spec={"drivers": drivers}))

    def add_classes(self):
        allowed = [{"matchLabelExpressions": [{"key": self.key("zone"), "values": self.some("xyz", 2)}]}]
        self.made, self.at_once, self.local = (f"{self.name}-{name}" for name in ("made", "now", "local"))
        self.objects += [storage_class(self.made, self.driver, allowedTopologies=allowed * self.chance(0.3)),
                         storage_class(self.at_once, self.driver, waits=False),
                         storage_class(self.local, "kubernetes.io/no-provisioner")]
        for value in self.values(self.topology) if self.reports_capacity else ():
            if self.chance(0.85):
                gib = self.pick(1, 5, 9, 14)
                self.capacities.append(api_object(
                    STORAGE, "CSIStorageCapacity", f"{self.name}-{value}", {"namespace": self.neighbour},
                    storageClassName=self.made, nodeTopology={"matchLabels": {self.key(self.topology): value}},
                    capacity=f"{gib}Gi", **({"maximumVolumeSize": f"{min(gib, 3)}Gi"} if self.chance(0.2) else {})))
        self.objects += copy.deepcopy(self.capacities)
        key = self.pick("host", "host", "zone", "either", None)
        for index in range(self.pick(2, 5, 9)):
            own_key = self.pick("host", "zone") if key == "either" else key
            where = affinity(**{self.key(own_key): [self.pick(*self.values(own_key))]}) if own_key else {}
            class_name = self.made if self.chance(0.06) else self.local
            source = self.csi(f"free{index}") if class_name == self.made else {"hostPath": {"path": "/data"}}
            self.objects.append(self.volume(
                f"free{index}", source | where, class_name, self.pick(2, 4, 4, 8),
                labels={"tier": self.pick("a", "a", "b")},
                modes=self.pick([RWO], [RWO, RWX], [RWO, RWX], [RWOP]), phase=self.pick(*["Available"] * 9, "Failed")))

    def values(self, key):
        return sorted({node["metadata"]["labels"][self.key(key)] for node in self.nodes})

    def csi(self, handle):
        return {"csi": {"driver": self.driver, "volumeHandle": handle}}

    def volume(self, name, spec, class_name, gib, modes, phase=None, labels=None):
        return api_object("v1", "PersistentVolume", f"{self.name}-{name}", {"labels": labels or {}}, status=phase
                          and {"phase": phase},
                          spec={"storageClassName": class_name, "capacity": {"storage": f"{gib}Gi"},
                                "accessModes": modes, **spec})

    def claim(self, name, spec, phase=None, **metadata):
        return api_object("v1", "PersistentVolumeClaim", name, {"namespace": self.namespace, **metadata}, spec=spec,
                          **({"status": {"phase": phase}} if phase else {}))

    def add_bound(self, name, spec, mode=RWO, labels=None):
        reference = {"claimRef": {"namespace": self.namespace, "name": name}}
        self.existing.add(name)
        self.objects += [self.volume(name, spec | reference, self.made, 4, [mode], "Bound", labels),
                         self.claim(name, claim_spec(self.made, 4, mode, volumeName=f"{self.name}-{name}"), "Bound",
                                    annotations=COMPLETED)]

    def add_user(self, name, source, node=None):
        pod = api_object("v1", "Pod", name, {"namespace": self.namespace}, spec={
            "nodeName": node or self.pick(*self.nodes)["metadata"]["name"], "volumes": [{"name": "v", **source}],
            "containers": [{"name": "main", "image": "example.invalid/app"}]})
        self.pods.append({"pod": pod, "status": {}, "terminating": False})

    def add_holders(self, name):
        """Pods and VolumeAttachments, which often share a node."""
        for index in range(self.pick(0, 0, 1, 2)):
            self.add_user(f"{name}-user{index}", {"persistentVolumeClaim": {"claimName": name}},
                          self.pick(*self.nodes[:2])["metadata"]["name"])
        if self.chance(0.4):
            self.objects.append(api_object(STORAGE, "VolumeAttachment", f"{self.name}-{name}", spec={
                "attacher": self.driver, "nodeName": self.pick(*self.nodes[:3])["metadata"]["name"],
                "source": {"persistentVolumeName": f"{self.name}-{name}"}}))

    def add_attached(self, index):
        self.add_bound(f"old{index}", self.pick(self.csi(f"old{index}"), self.csi(f"old{index}"), self.csi("twin"),
                                                {"awsElasticBlockStore": {"volumeID": f"aws://x/vol-{index}"}}))
        self.add_holders(f"old{index}")

    def mount(self, **source):
        self.volumes.append({"name": f"v{len(self.volumes)}", **source})

    def somewhere(self):
        key = self.pick("zone", "zone", "host")
        return affinity(**{self.key(key): self.some(self.values(key), min(2, len(self.values(key))))})

    def bound_claim(self):
        labels = {self.pick(ZONE, BETA_ZONE): "__".join(self.some("xyz", 2))} if self.chance(0.4) else {}
        if self.chance(0.25):
            spec = {"awsElasticBlockStore": {"volumeID": "vol-1"}} | self.pick({}, affinity(**{ZONE: ["x", "y"]}),
                                                                               affinity(**{BETA_ZONE: ["x", "z"]}))
        else:
            spec = self.csi("shared") | (self.somewhere() if self.chance(0.6) else {})
        self.add_bound("shared", spec, self.pick(RWO, RWO, RWX, RWOP), labels)
        self.add_holders("shared")
        self.mount(persistentVolumeClaim={"claimName": "shared"})

    def new_spec(self, *modes):
        class_name = self.pick(self.made, self.made, self.made, self.local, self.local, self.at_once)
        selects = class_name == self.local and self.chance(0.25)
        selector = {"selector": {"matchLabels": {"tier": "a"}}} if selects else {}
        self.one_by_one |= class_name == self.made and bool(self.reports_capacity)
        return claim_spec(class_name, self.pick(1, 2, 4), self.pick(*modes), **selector)

    def claim_templates(self):
        self.templates = [{"metadata": {"name": name}, "spec": self.new_spec(RWO, RWO, RWO, RWOP)}
                          for name in ["data", "logs"][:self.pick(1, 1, 2)]]
        for ordinal in self.pick([], [], [], [0], [0, 1, 2], [0, 1, 2, 3], [1, 3]):
            self.one_by_one = True
            where = self.somewhere()
            for template in self.templates:
                name = f"{template['metadata']['name']}-{self.name}-{ordinal}"
                is_local = template["spec"]["storageClassName"] == self.local
                self.add_bound(name, ({"hostPath": {"path": "/data"}} if is_local else self.csi(name)) | where)
            if self.chance(0.2):
                self.add_user(f"{self.name}-{ordinal}", {"persistentVolumeClaim": {"claimName": name}})
                self.running_ordinals.append(ordinal)

    def ephemeral_volume(self):
        self.mount(ephemeral={"volumeClaimTemplate": {"spec": self.new_spec(RWO)}})

    def unbound_claim(self):
        spec = self.new_spec(RWO, RWO, RWX, RWOP)
        if spec["storageClassName"] == self.at_once or self.chance(0.5):
            self.new_claims.append(self.claim("waiting", spec))
        else:
            self.objects.append(self.claim("waiting", spec, "Pending"))
        self.mount(persistentVolumeClaim={"claimName": "waiting"})

    def inline_disk(self):
        def disk(kind):
            read_only = {"readOnly": self.chance(0.5)}
            return {kind: read_only | {
                "awsElasticBlockStore": {"volumeID": self.pick("vol-1", "vol-2")},
                "gcePersistentDisk": {"pdName": "disk"},
                "iscsi": {"targetPortal": "192.0.2.1", "iqn": "iqn.2026-01.test.example:disk", "lun": 0},
                "rbd": {"monitors": self.some("abc", 2), "image": "image"}}[kind]}

        kind = self.pick("awsElasticBlockStore", "gcePersistentDisk", "iscsi", "rbd")
        for index in range(self.pick(0, 1, 2)):
            self.add_user(f"disk-user{index}", disk(kind))
        self.mount(**disk(kind))

    def broken_claim(self):
        fault = self.fault = self.pick("absent", "lost", "terminating", "immediate")
        if fault == "lost":
            self.objects.append(self.claim("broken", claim_spec(self.made, 1, volumeName="gone"), "Lost",
                                           annotations=COMPLETED))
        elif fault == "terminating":
            self.add_bound("broken", self.csi("broken"))
            self.terminating.append(self.objects[-1])
        elif fault == "immediate":
            self.objects += [storage_class(f"{self.name}-idle", "idle.csi.test", waits=False),
                             self.claim("broken", claim_spec(f"{self.name}-idle", 1), "Pending")]
        self.mount(persistentVolumeClaim={"claimName": "broken"})

    def set_up(self, api):
        super().set_up(api)
        for claim in self.terminating:
            api.call("DELETE", api.path(claim))

    @classmethod
    def catch_up(cls, api, name):
        """The scheduler asks for a volume for this pod only once it has seen the last object of each kind."""
        name += "-volumes"
        fixed, made = (api_object("v1", "PersistentVolumeClaim", f"{name}-{part}", {"namespace": "default"},
                                  spec=claim_spec(name, gib))
                       for part, gib in (("fixed", 1), ("made", 2)))
        for obj in (
                node_object(name, {}), api_object(STORAGE, "CSIDriver", name, spec={"storageCapacity": True}),
                storage_class(name, name), fixed, made,
                api_object(STORAGE, "CSIStorageCapacity", name, {"namespace": "default"}, storageClassName=name,
                           nodeTopology={}, capacity="2Gi"),
                api_object("v1", "PersistentVolume", name, status={"phase": "Available"}, spec={
                    "storageClassName": name, "capacity": {"storage": "1Gi"}, "accessModes": [RWO],
                    "hostPath": {"path": "/data"}}),
                api_object("v1", "Pod", name, {"namespace": "default"}, spec={
                    "containers": [{"name": "main", "image": "example.invalid/app"}],
                    "nodeSelector": {"kubernetes.io/hostname": name},
                    "volumes": [{"name": f"v{i}", "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
                                for i, claim in enumerate((fixed, made))]})):
            api.create(obj)
        api.wait(made, lambda now: now["metadata"].get("annotations"), "the scheduler")

    def manifest(self):
        pod = self.workload()
        if not self.templates:
            return [pod, *self.new_claims]
        return [api_object("apps/v1", "StatefulSet", self.name, {"namespace": self.namespace},
                           spec={"template": self.template, "volumeClaimTemplates": self.templates}), *self.new_claims]

    def replica(self, index):
        ordinal = [each for each in range(index + 5) if each not in self.running_ordinals][index]
        pod, = super().replica(ordinal)
        claims = [] if index else list(self.new_claims)
        for template in self.templates:
            name = f"{template['metadata']['name']}-{self.name}-{ordinal}"
            pod["spec"]["volumes"].append({"name": template["metadata"]["name"],
                                           "persistentVolumeClaim": {"claimName": name}})
            claims += [self.claim(name, template["spec"])] * (name not in self.existing)
        return claims + [pod]

    def burst(self, answer):
        """Until the first replica has its volumes, the scheduler turns others away for a while."""
        shares_unbound = self.seen["unbound_claim"] and not self.started
        return 1 if self.one_by_one or shares_unbound else super().burst(answer)

    def verdict(self, pod):
        verdict = super().verdict(pod)
        self.started |= verdict == BOUND
        passing = ("waiting for ephemeral volume controller", "non-existent pv(s)", "not found", "unbound immediate")
        if verdict and self.fault is None and any(words in verdict for words in passing):
            return None
        return verdict

    def controllers(self, api):
        def complete(claim_name, volume_name):
            api.call("PATCH", api.path(self.claim(claim_name, {})),
                     {"metadata": {"annotations": COMPLETED}, "spec": {"volumeName": volume_name}})

        def on_claim(_, claim):
            name, spec = claim["metadata"]["name"], claim["spec"]
            node = claim["metadata"].get("annotations", {}).get(SELECTED_NODE)
            if spec.get("volumeName") or name in self.provisioned or not (node
                                                                          or spec["storageClassName"] == self.at_once):
                return
            self.provisioned.add(name)
            labels = next((each for each in self.nodes if each["metadata"]["name"] == node),
                          self.pick(*self.nodes))["metadata"]["labels"]
            where = {self.key(self.topology): labels[self.key(self.topology)]} if self.topology else {}
            gib = gib_of(spec["resources"]["requests"]["storage"])
            if node and self.reports_capacity and not self.take_capacity(api, where, gib):
                self.provisioned.remove(name)
                api.call("PATCH", api.path(claim), {"metadata": {"annotations": {SELECTED_NODE: None}}})
                return
            reference = {"claimRef": {"namespace": self.namespace, "name": name, "uid": claim["metadata"]["uid"]}}
            api.create(self.volume(f"made-{name}", self.csi(name) | reference
                                   | affinity(**{key: [value] for key, value in where.items()}),
                                   spec["storageClassName"], gib, spec["accessModes"]))

        def on_volume(event, volume):
            reference = volume["spec"].get("claimRef", {})
            if event != "DELETED" and reference.get("namespace") == self.namespace and reference.get("uid"):
                complete(reference["name"], volume["metadata"]["name"])

        return {f"/api/v1/namespaces/{self.namespace}/persistentvolumeclaims": on_claim,
                "/api/v1/persistentvolumes": on_volume}

    def take_capacity(self, api, where, gib):
        capacity = next(each for each in self.capacities if each["nodeTopology"]["matchLabels"] == where)
        left = gib_of(capacity["capacity"]) - gib
        if left < 0:
            return False
        capacity["capacity"] = f"{left}Gi"
        if "maximumVolumeSize" in capacity:
            capacity["maximumVolumeSize"] = f"{min(left, gib_of(capacity['maximumVolumeSize']))}Gi"
        api.call("PATCH", api.path(capacity),
                 {key: capacity[key] for key in ("capacity", "maximumVolumeSize") if key in capacity})
        return True

    def disagreement(self, answer, truth):
        if answer["certainReplicas"] > truth.bound:
            return "the replicas that are certain"
        return super().disagreement(answer, truth)


FAMILY = Volumes
