"""What the tests of the webhook share."""

from labkit import BATCH_CPU, BATCH_MEMORY, plain_pod, quantity, wait_until

ASKS = {"cpu": "100m", "memory": "32Mi"}


def job(name, command=("true",), requests=ASKS, restart="Never", **spec):
    template = {"spec": plain_pod(name, command, requests, requests, restartPolicy=restart)["spec"]}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
            "spec": {"backoffLimit": 0, "template": template, **spec}}


def deployment(name, replicas=1, requests=ASKS, **metadata):
    template = {"metadata": {"labels": {"app": name}}, "spec": plain_pod(name, requests=requests)["spec"]}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, **metadata},
            "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}}


def requests_of(container):
    return {name: quantity(text) for name, text in container["resources"].get("requests", {}).items()}


def form_of(pod):
    """"batch", "untouched", or the reason for which it kept its ordinary requests."""
    asks = requests_of(pod["spec"]["containers"][0])
    reason = pod["metadata"].get("annotations", {}).get("gleaner.dev/unconverted", "").partition(":")[0]
    if asks.get(BATCH_CPU) and asks.get(BATCH_MEMORY):
        assert not (reason or asks.get("cpu") or asks.get("memory")) and pod["status"]["qosClass"] == "BestEffort"
        return "batch"
    assert asks["cpu"] and pod["spec"].get("priorityClassName") != "gleaner-batch"
    return reason or "untouched"


def live_pods(lab, namespace, selector=""):
    return [pod for pod in lab.items(f"/api/v1/namespaces/{namespace}/pods", labelSelector=selector)
            if "deletionTimestamp" not in pod["metadata"]]


def path_of(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def evict(lab, pod):
    lab.request("POST", f"{path_of(pod)}/eviction",
                {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}})


def wait_event(lab, pod, reason):
    """The message of the pod's one Event with this reason."""
    [event] = wait_until(lambda: lab.items(
        f"/api/v1/namespaces/{pod['metadata']['namespace']}/events",
        fieldSelector=f"involvedObject.uid={pod['metadata']['uid']},reason={reason},source=gleaner-admit"), reason)
    return event["message"]
