"""What the agent learns from a real kubelet."""

import contextlib
import json

import pytest

from labkit import REPO, plain_pod, wait_until
from report_objects import ALLOCS, OUR_CRDS, POLICY, TOPOLOGY, annotation, installed, report

STATIC = {"policy": "static", "reservedCPUs": "0"}


@pytest.fixture(scope="module", autouse=True)
def crds(node_lab):
    with installed(node_lab, OUR_CRDS):
        yield


def kubelet_status(agent):
    return json.loads(agent.http("/status")[1])["reports"]["kubelet"]


@contextlib.contextmanager
def kubelet_restarted(lab, **settings):
    def restart():
        checkpoint = lab.dir / "var/lib/kubelet/cpu_manager_state"
        with lab.outage("kubelet"):
            checkpoint.unlink()  # the kubelet refuses one of another policy
        wait_until(checkpoint.exists, "a new checkpoint")

    drop_in = lab.dir / "kubelet.d/90-test.conf"
    drop_in.write_text(json.dumps({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
                                   **settings}))
    try:
        restart()
        yield
    finally:
        drop_in.unlink()
        restart()
        wait_until(lambda: lab.get("/api/v1/nodes/kubelab/proxy/healthz"), "the kubelet")


def test_a_pinned_pod_comes_and_goes_and_the_policy_follows_a_restart(node):
    agent = node.start_agent()
    wait_until(lambda: annotation(node, POLICY) == STATIC, "the static policy")
    assert kubelet_status(agent)["configRoute"] == "cluster CA"

    pod = node.add_pod(plain_pod("pinned", limits={"cpu": 1, "memory": "32Mi"}))
    allowed = node.lab.kubectl("exec", "-n", pod.namespace, pod.name, "--", "grep", "Cpus_allowed_list",
                               "/proc/1/status").split()[1]
    wait_until(lambda: annotation(node, ALLOCS) == [{"namespace": pod.namespace, "name": "pinned", "uid": pod.uid,
                                                     "cpuset": allowed, "managedByKubelet": True}], "the pinned pod")
    pod.delete()
    wait_until(lambda: annotation(node, ALLOCS) is None, "the pinned pod to leave")

    # With no certificate given it signs its own, as under kubeadm.
    with kubelet_restarted(node.lab, cpuManagerPolicy="none", topologyManagerPolicy="best-effort", tlsCertFile="",
                           tlsPrivateKeyFile=""):
        wait_until(lambda: annotation(node, POLICY) == {"policy": "none"}, "the policy none")
        assert report(node, TOPOLOGY)["topologyPolicies"] == ["BestEffortContainerLevel"]
        assert kubelet_status(agent)["configRoute"] == "kubelet's own key"
    wait_until(lambda: annotation(node, POLICY) == STATIC, "the static policy again")


def test_an_unproven_kubelet_is_reached_only_through_the_opt_in_proxy(node):
    node.flags()
    kubeconfig = node.dir / "kubeconfig"
    kubeconfig.write_text(kubeconfig.read_text().replace("pki/ca.crt", "pki/apiserver.crt"))
    agent = node.start_agent()
    problem = wait_until(lambda: kubelet_status(agent)["configError"], "the refusals")
    assert "certificate" in problem and "nodes/proxy" in problem and "forbidden" in problem
    agent.stop()
    try:
        node.lab.apply_file(REPO / "deploy/rbac-nodes-proxy.yaml")
        agent = node.start_agent()
        wait_until(lambda: kubelet_status(agent)["configRoute"] == "nodes/proxy", "the proxy")
    finally:
        for kind in ("clusterrolebindings", "clusterroles"):
            node.lab.delete(f"/apis/rbac.authorization.k8s.io/v1/{kind}/gleaner-nodes-proxy")
