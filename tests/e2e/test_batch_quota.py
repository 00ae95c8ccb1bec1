"""What SECURITY.md says about bounding batch resources, on a real API server."""

import yaml

from labkit import BATCH_CPU, REPO, ApiError, batch_pod, container, plain_pod, wait_until


def answer(cluster, namespace, pod, query=""):
    try:
        cluster.request("POST", f"/api/v1/namespaces/{namespace}/pods{query}", pod)
        return "accepted"
    except ApiError as error:
        return str(error)


def test_a_resource_quota_does_not_count_batch_resources(cluster):
    namespace = cluster.new_namespace()
    hard = {prefix + BATCH_CPU: "100" for prefix in ("", "requests.", "limits.")} | {"pods": "5"}
    cluster.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": hard}},
                   namespace)

    def used():
        return cluster.get(f"/api/v1/namespaces/{namespace}/resourcequotas/q")["status"]["used"]

    wait_until(used, "the quota's first count")
    wait_until(lambda: answer(cluster, namespace, batch_pod("big", mcpu=64000)) == "accepted", "the pod")
    wait_until(lambda: used()["pods"] == "1", "the quota to count the pod")
    assert {name: amount for name, amount in used().items() if amount != "0"} == {"pods": "1"}


def test_the_example_bounds_them(cluster):
    other, own = cluster.new_namespace(), cluster.new_namespace()
    text = (REPO / "examples/batch-namespace.yaml").read_text()
    namespace, *rest = yaml.safe_load_all(text.replace("namespace: batch", f"namespace: {own}"))
    cluster.patch(f"/api/v1/namespaces/{own}", {"metadata": {"labels": namespace["metadata"]["labels"]}})

    def rehearse(namespace, pod):
        return answer(cluster, namespace, pod, "?dryRun=All")

    try:
        for obj in rest:
            cluster.create(obj)
        wait_until(lambda: "may not use batch resources" in rehearse(other, batch_pod("p")), "the policy")
        assert "may not use" in rehearse(other, plain_pod("p", initContainers=[container("i", limits={BATCH_CPU: 1})]))
        assert rehearse(other, plain_pod("p")) == rehearse(other, plain_pod("p", requests={"cpu": 1})) == "accepted"

        wait_until(lambda: "maximum" in rehearse(own, batch_pod("p", mcpu=2001)), "the limit range")
        assert "No limit is specified" in rehearse(own, plain_pod("p", requests={BATCH_CPU: 9000}))
        for i in range(10):
            wait_until(lambda: answer(cluster, own, batch_pod(f"p{i}", mcpu=2000)) == "accepted", "a pod that may run")
        assert "exceeded quota" in answer(cluster, own, batch_pod("one-more"))
    finally:
        for obj in rest[-2:]:
            cluster.delete(f"{cluster.collection(obj)}/batch-resources")
