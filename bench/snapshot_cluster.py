"""A made-up cluster of any size, as kubectl would print it.

Each node runs 30 pods: 3 of DaemonSets, 21 of Deployments, 4 of StatefulSets and 2 of Jobs, one of them finished.
A controller has about 20 pods. Those of StatefulSets and Jobs have labels of their own, a third of all pods have a
sidecar, and a quarter of the Deployments and every StatefulSet have required anti-affinity.
"""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import yaml

Json = dict[str, Any]

PODS_PER_NODE = 30
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
STAMP = "2026-03-01T08:15:42Z"
UID = "@hex@-6f1e-4c55-9d0a-52b7c3e8a914"
DIGEST = "sha256:" + "@hex@" * 8


def node() -> Json:
    has = {"cpu": "@cpus@", "ephemeral-storage": "95551679124", "hugepages-1Gi": "0", "hugepages-2Mi": "0",
           "memory": "@memory@Ki", "pods": "110"}
    labels = {"beta.kubernetes.io/arch": "amd64", "beta.kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
              "kubernetes.io/os": "linux", HOST: "@node@", ZONE: "north-@zone@", "example.com/pool": "pool-@pool@",
              "topology.kubernetes.io/region": "north", "node.kubernetes.io/instance-type": "general-@cpus@",
              "example.com/capacity-type": "on-demand", "example.com/image": "2026.02", "example.com/rack": "r@rack@"}
    conditions = [{"type": kind, "status": str(kind == "Ready"), "reason": f"Kubelet{kind}", "lastHeartbeatTime": STAMP,
                   "lastTransitionTime": STAMP, "message": "kubelet is posting its status"}
                  for kind in ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")]
    images = [{"names": [f"registry.example/app-{i}@{DIGEST}", f"registry.example/app-{i}:1.{i}"],
               "sizeBytes": 90_000_000 + i} for i in range(25)]
    return {"apiVersion": "v1", "kind": "Node",
            "metadata": {"name": "@node@", "uid": UID, "labels": labels, "creationTimestamp": STAMP,
                         "resourceVersion": "@serial@", "annotations": {"node.alpha.kubernetes.io/ttl": "0"}},
            "spec": {"podCIDR": "10.8.0.0/24", "providerID": "cloud:///north/i-@hex@",
                     "taints": [{"key": "example.com/dedicated", "value": "pool-@pool@", "effect": "@effect@"}]},
            "status": {"capacity": has, "allocatable": has, "conditions": conditions, "images": images,
                       "addresses": [{"type": "Hostname", "address": "@node@"}],
                       "nodeInfo": {"architecture": "amd64", "bootID": UID, "kubeletVersion": "v1.34.3",
                                    "machineID": "@hex@" * 4, "osImage": "Debian GNU/Linux 12", "systemUUID": UID}}}


def container(name: str, resources: Json) -> tuple[Json, Json]:
    """Its spec and its status."""
    mount = {"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": "kube-api-access", "readOnly": True}
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "failureThreshold": 3,
             "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1}
    image = f"registry.example/{name}:1.4.2"
    return ({"name": name, "image": image, "imagePullPolicy": "IfNotPresent", "resources": resources,
             "args": ["--config=/etc/app/config.yaml"], "ports": [{"containerPort": 8080, "protocol": "TCP"}],
             "env": [{"name": f"SETTING_{i}", "value": f"value-of-{name}-{i}"} for i in range(6)],
             "readinessProbe": probe, "livenessProbe": probe, "volumeMounts": [mount],
             "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"},
            {"name": name, "image": image, "imageID": f"registry.example/{name}@{DIGEST}", "ready": True,
             "containerID": "containerd://" + "@hex@" * 8, "lastState": {}, "restartCount": 0, "started": True,
             "state": {"running": {"startedAt": STAMP}}, "resources": resources,
             "allocatedResources": resources["requests"], "volumeMounts": [mount]})


def pod(owner: str, sidecar: bool, apart: bool) -> Json:
    own = {"DaemonSet": {"controller-revision-hash": "@hash@", "pod-template-generation": "3"},
           "ReplicaSet": {"pod-template-hash": "@hash@"},
           "StatefulSet": {"controller-revision-hash": "@app@-@hash@", "apps.kubernetes.io/pod-index": "i@index@",
                           "statefulset.kubernetes.io/pod-name": "@app@-@hash@-@hex@"},
           "Job": {"batch.kubernetes.io/controller-uid": UID, "batch.kubernetes.io/job-name": "@app@-@hex@",
                   "controller-uid": UID, "job-name": "@app@-@hex@"}}[owner]
    main = container("@app@", {"requests": {"cpu": "@mcpu@m", "memory": "@mib@Mi"}, "limits": {"memory": "2Gi"}})
    proxy = container("proxy", {"requests": {"cpu": "50m", "memory": "64Mi"}})
    containers = [main] + [proxy] * sidecar
    token = {"sources": [{"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
                         {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
                         {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {
                             "apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}}], "defaultMode": 420}
    spec: Json = {"containers": [each[0] for each in containers], "nodeName": "@node@", "dnsPolicy": "ClusterFirst",
                  "enableServiceLinks": True, "preemptionPolicy": "PreemptLowerPriority", "priority": 0,
                  "restartPolicy": "Always", "schedulerName": "default-scheduler", "securityContext": {},
                  "serviceAccount": "@app@", "serviceAccountName": "@app@", "terminationGracePeriodSeconds": 30,
                  "volumes": [{"name": "kube-api-access", "projected": token}],
                  "tolerations": [{"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute",
                                   "tolerationSeconds": 300} for key in ("not-ready", "unreachable")]}
    if apart:
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "@app@"}}}
        spec["affinity"] = {"podAntiAffinity": {REQUIRED: [term]}}
    conditions = [{"type": kind, "status": "True", "lastProbeTime": None, "lastTransitionTime": STAMP} for kind in (
        "PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")]
    return {"apiVersion": "v1", "kind": "Pod", "spec": spec,
            "metadata": {"name": "@app@-@hash@-@hex@", "generateName": "@app@-@hash@-", "namespace": "team-@team@",
                         "uid": UID, "resourceVersion": "@serial@", "creationTimestamp": STAMP,
                         "labels": {"app": "@app@", "app.kubernetes.io/managed-by": "Helm", "team": "team-@team@",
                                    "app.kubernetes.io/version": "1.4.2", **own},
                         "annotations": {"checksum/config": "@hex@" * 8,
                                         "example.com/logs": json.dumps([{"source": "@app@", "multiline": True}])},
                         "ownerReferences": [{"apiVersion": "apps/v1", "kind": owner, "name": "@app@-@hash@",
                                              "uid": UID, "controller": True, "blockOwnerDeletion": True}]},
            "status": {"phase": "@phase@", "qosClass": "Burstable", "startTime": STAMP, "conditions": conditions,
                       "hostIP": "10.0.0.1", "podIP": "10.8.0.7", "podIPs": [{"ip": "10.8.0.7"}],
                       "containerStatuses": [each[1] for each in containers]}}


def template(obj: Json, form: str) -> str:
    """The object as an item of a list, with %(name)s where it has @name@."""
    if form == "yaml":
        text = yaml.safe_dump([json.loads(json.dumps(obj))], width=1000)
    elif form == "compact":
        text = json.dumps(obj, sort_keys=True, separators=(",", ":"))
    else:
        text = textwrap.indent(json.dumps(obj, sort_keys=True, indent=4), " " * 8)
    return re.sub(r"@(\w+)@", r"%(\1)s", text)


def node_name(index: int) -> str:
    return f"node-{index:06}.north.compute.example"


def items(nodes: int, form: str) -> Iterator[str]:
    text = template(node(), form)
    for i in range(nodes):
        cpus = 16 << i % 3
        yield text % {"node": node_name(i), "hex": f"{i * 2654435761 % 2**32:08x}", "serial": i, "cpus": cpus,
                      "memory": cpus * 4_000_000 + i % 97, "zone": i // 40 % 3, "rack": i // 40, "pool": i % 7,
                      "effect": "PreferNoSchedule" if i % 7 else "NoSchedule"}
    owners = ["DaemonSet"] * 3 + ["ReplicaSet"] * 21 + ["StatefulSet"] * 4 + ["Job"] * 2
    texts = {(owner, sidecar, apart): template(pod(owner, sidecar, apart), form)
             for owner in set(owners) for sidecar in (False, True) for apart in (False, True)}
    for i in range(nodes * PODS_PER_NODE):
        seat, turn = divmod(i, nodes)
        owner = owners[seat]
        app = seat if owner == "DaemonSet" else i // 20
        apart = owner == "StatefulSet" or (owner == "ReplicaSet" and app % 4 == 0)
        yield texts[owner, app % 3 == 0, apart] % {
            "app": f"service-{app}", "hash": f"{app * 40503:010x}", "team": app % 200, "index": i % 20, "serial": i,
            "node": node_name((turn * 7919 + seat * 31) % nodes), "hex": f"{i * 2654435761 % 2**32:08x}",
            "mcpu": 50 + app % 13 * 50, "mib": 128 + app % 11 * 128,
            "phase": "Succeeded" if seat == PODS_PER_NODE - 1 else "Running"}


def chunks(nodes: int, form: str) -> Iterator[bytes]:
    """The whole list. `form` is "json" (as kubectl indents it), "compact" or "yaml"."""
    head, between, tail = ("apiVersion: v1\nitems:\n", "", "kind: List\n") if form == "yaml" else (
        '{"apiVersion": "v1", "items": [\n', ",\n", '\n], "kind": "List"}\n')
    for i, item in enumerate(items(nodes, form)):
        yield ((between if i else head) + item).encode()
    yield tail.encode()
