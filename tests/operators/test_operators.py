"""The pods that Gleaner derives from an object are the pods that its operator creates."""

import json
import time

import pytest

from labkit.tools import GLEANER, run, wait_until

DRIVER = GLEANER.parent / "tests/drivers/job-driver"
CHOSEN_LATER = ("(pod)", "(revision)")
COUNTED = {"jobs.batch": "/apis/batch/v1/namespaces/{}/jobs", "services": "/api/v1/namespaces/{}/services",
           "statefulsets.apps": "/apis/apps/v1/namespaces/{}/statefulsets"}


def template(name="main", cpu="1", labels=None, gpus=None, **spec):
    resources = {"requests": {"cpu": cpu, "memory": "1Gi"}} | ({"limits": {"nvidia.com/gpu": gpus}} if gpus else {})
    return {"metadata": {"labels": labels or {}},
            "spec": {"containers": [{"name": name, "image": "app:1", "resources": resources}], **spec}}


PICKY = {"nodeSelector": {"pool": "a"}, "tolerations": [{"key": "gpu", "operator": "Exists"}], "gpus": "2",
         "labels": {"team": "ml"}}


def bearing(spec):
    """What decides where a pod can go, as the API server would complete it."""
    def asks(container):
        limits = container.get("resources", {}).get("limits", {})
        ports = sorted(port["containerPort"] for port in container.get("ports", []) if spec.get("hostNetwork"))
        return container["name"], limits | container.get("resources", {}).get("requests", {}), limits, ports

    apart = spec.get("affinity", {}).get("podAntiAffinity", {})
    return {"containers": [asks(each) for each in spec["containers"]],
            "initContainers": [asks(each) for each in spec.get("initContainers", [])],
            "nodeSelector": spec.get("nodeSelector", {}),
            "tolerations": [each for each in spec.get("tolerations", [])
                            if not each["key"].startswith("node.kubernetes.io/")],
            "apart": [term["topologyKey"] for term in apart.get("requiredDuringSchedulingIgnoredDuringExecution", [])]}


def has_labels(pod, role):
    own, derived = pod["metadata"]["labels"], role["template"]["metadata"]["labels"]
    return all(key in own and value in (own[key], *CHOSEN_LATER) for key, value in derived.items())


def make_ready(lab, namespace, pods):
    """There is no kubelet, and some pods are made only when others are ready."""
    for pod in pods:
        if pod["status"]["phase"] == "Pending":
            running = [{"name": each["name"], "ready": True, "restartCount": 0, "image": "app:1", "imageID": "",
                        "state": {"running": {}}} for each in pod["spec"]["containers"]]
            lab.patch(f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}/status",
                      {"status": {"phase": "Running", "podIP": lab.address, "containerStatuses": running,
                                  "conditions": [{"type": "Ready", "status": "True"}]}})


def compare(lab, obj, *, needs_ready=False, adjust=lambda pod, found: found):
    namespace = lab.new_namespace()
    obj = obj | {"metadata": obj.get("metadata", {}) | {"name": "demo", "namespace": namespace}}
    derived = json.loads(run([DRIVER], input=json.dumps(obj)).stdout)
    wanted = sum(role["count"] for role in derived["roles"])
    path = f"/api/v1/namespaces/{namespace}/pods"
    lab.create(obj)

    def made():
        pods = lab.items(path)
        if needs_ready:
            make_ready(lab, namespace, pods)
        return pods

    wait_until(lambda: len(made()) >= wanted, f"{wanted} pods", timeout=90, interval=0.2)
    time.sleep(1)  # a pod too many has no condition to wait for
    pods = made()
    assert len(pods) == wanted
    for role in derived["roles"]:
        own = [pod for pod in pods if has_labels(pod, role)]
        pods = [pod for pod in pods if pod not in own]
        assert len(own) == role["count"], (role, [pod["metadata"]["labels"] for pod in pods])
        for pod in own:
            assert adjust(pod, bearing(pod["spec"])) == bearing(role["template"]["spec"]), role["name"]
    assert {resource: len(lab.items(where.format(namespace))) for resource, where in COUNTED.items()} == \
        {resource: derived["objects"].get(resource, 0) for resource in COUNTED}
    lab.delete(f"{lab.collection(obj)}/demo")
    # No kubelet ends them, and they would keep a later job out of their racks.
    wait_until(lambda: lab.delete(path) or not lab.items(path), "its pods to go", interval=0.5)


def kubeflow(kind, key, container, own=None, **roles):
    specs = {role: {"restartPolicy": "OnFailure", "template": template(container, **options)} |
             ({} if replicas is None else {"replicas": replicas}) for role, (replicas, options) in roles.items()}
    return {"apiVersion": "kubeflow.org/v1", "kind": kind, "spec": {key: specs, **(own or {})}}


def pytorch(own=None, **roles):
    return kubeflow("PyTorchJob", "pytorchReplicaSpecs", "pytorch", own, **roles)


ON_HOST = {"hostNetwork": True}
KUBEFLOW = {
    "pytorch": pytorch(Master=(1, {"cpu": "2"}), Worker=(3, PICKY)),
    "pytorch-defaults": pytorch(Master=(None, ON_HOST), Worker=(None, ON_HOST)),
    "pytorch-elastic": pytorch({"elasticPolicy": {"minReplicas": 1, "maxReplicas": 5, "rdzvBackend": "c10d"}},
                               Worker=(3, {})),
    "tensorflow": kubeflow("TFJob", "tfReplicaSpecs", "tensorflow", Chief=(1, {}), PS=(2, ON_HOST), Worker=(3, PICKY),
                           Evaluator=(None, {})),
    "xgboost": kubeflow("XGBoostJob", "xgbReplicaSpecs", "xgboost", Master=(1, {}), Worker=(2, ON_HOST)),
    "paddle": kubeflow("PaddleJob", "paddleReplicaSpecs", "paddle", Worker=(2, ON_HOST)),
    "jax": kubeflow("JAXJob", "jaxReplicaSpecs", "jax", Worker=(2, ON_HOST)),
    "mpi": kubeflow("MPIJob", "mpiReplicaSpecs", "mpi", Launcher=(1, {}), Worker=(2, PICKY)),
}


@pytest.mark.parametrize("case", KUBEFLOW)
def test_training_operator(lab, training_operator, case):
    compare(lab, KUBEFLOW[case], needs_ready=case == "mpi")


def replicated(name, job, pod=None, **own):
    return {"name": name, "template": {"spec": job | {"template": pod or template()}}, **own}


def job_set(*jobs, annotations=None, **own):
    return {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"annotations": annotations or {}},
            "spec": {"replicatedJobs": jobs, **own}}


THREE = {"parallelism": 3, "completions": 3}
EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
JOB_SETS = {
    "two-roles": job_set(replicated("train", THREE, template(**PICKY), replicas=2), replicated("score", {})),
    "fewer-completions": job_set(replicated("a", {"parallelism": 5, "completions": 2}, groupName="g"),
                                 network={"enableDNSHostnames": False}),
    "not-indexed": job_set(replicated("a", {"parallelism": 2, "completionMode": "NonIndexed"}, replicas=2)),
    "after-ready": job_set(replicated("a", {}), replicated("b", THREE, dependsOn=[{"name": "a", "status": "Ready"}])),
    "exclusive": job_set(replicated("a", THREE, replicas=2), annotations=EXCLUSIVE),
    "own-nodes": job_set(replicated("a", THREE),
                         annotations=EXCLUSIVE | {"alpha.jobset.sigs.k8s.io/node-selector": "true"}),
}


def as_group(pod, found):
    """The operator keeps a group's leader from other groups, and selects the leader's rack for the rest."""
    return found | {"apart": ["rack"], "nodeSelector": {}} if "rack" in found["nodeSelector"] else found


@pytest.mark.parametrize("case", JOB_SETS)
def test_jobset(lab, jobset, case):
    compare(lab, JOB_SETS[case], needs_ready=case == "after-ready", adjust=as_group)


def leader_worker(group, annotations=None, **own):
    return {"apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet",
            "metadata": {"annotations": annotations or {}}, "spec": {"leaderWorkerTemplate": group, **own}}


LEADER_WORKER_SETS = {
    "defaults": leader_worker({"workerTemplate": template()}),
    "one-template": leader_worker({"size": 3, "workerTemplate": template(**PICKY)}, replicas=2),
    "two-templates": leader_worker({"size": 2, "leaderTemplate": template(cpu="3"), "workerTemplate": template()},
                                   replicas=3, networkConfig={"subdomainPolicy": "UniquePerReplica"}),
    "exclusive": leader_worker({"size": 3, "workerTemplate": template()}, replicas=2,
                               annotations={"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"}),
}


@pytest.mark.parametrize("case", LEADER_WORKER_SETS)
def test_leader_worker_set(lab, lws, case):
    compare(lab, LEADER_WORKER_SETS[case], adjust=as_group)


def ray_cluster(*groups, **own):
    workers = [{"groupName": f"g{i}", "template": template(), "minReplicas": 0, "maxReplicas": 99} | group
               for i, group in enumerate(groups)]
    return {"headGroupSpec": {"template": template(cpu="2")}, "workerGroupSpecs": workers, **own}


def ray(kind, **spec):
    return {"apiVersion": "ray.io/v1", "kind": kind, "spec": spec}


def ray_job(**own):
    return ray("RayJob", entrypoint="true", rayClusterSpec=ray_cluster({"replicas": 2}), **own)


RAY = {
    "groups": ray("RayCluster", **ray_cluster({"replicas": 2, "template": template(**PICKY)}, {}, {"minReplicas": 2},
                                              {"replicas": 1, "template": template(**ON_HOST),
                                               "labels": {"zone": "a"}})),
    "hosts": ray("RayCluster", **ray_cluster({"replicas": 2, "numOfHosts": 3}, {"replicas": 5, "maxReplicas": 2})),
    "autoscaler": ray("RayCluster", **ray_cluster({"replicas": 1}, enableInTreeAutoscaling=True)),
    "own-autoscaler": ray("RayCluster", **ray_cluster(enableInTreeAutoscaling=True,
                                                      autoscalerOptions={"resources": {"limits": {"cpu": "2"}}})),
    "job": ray_job(),
    "job-own-submitter": ray_job(submitterPodTemplate=template(cpu="3", restartPolicy="Never")),
    "job-by-http": ray_job(submissionMode="HTTPMode"),
    "job-by-sidecar": ray_job(submissionMode="SidecarMode"),
    "service": ray("RayService", rayClusterConfig=ray_cluster({"replicas": 2})),
}


@pytest.mark.parametrize("case", RAY)
def test_kuberay(lab, kuberay, case):
    compare(lab, RAY[case], needs_ready=case in ("job", "job-own-submitter"))
