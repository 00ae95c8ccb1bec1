"""Odd objects and missing kinds, on a real API server: each spoils no more than it must."""

from fleet_client import Code, connect, refused
from labkit import node_object, plain_pod, wait_until
from labkit.fleet import Fleet, write_kubeconfig
from test_fleet_live import CPU, answers, bridge_to, documented_rules, fit, through, with_rules
from test_inputs import STEERING

WITH_CLAIM = plain_pod("p", requests=CPU, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "absent"}}])


def names(owner, count):
    return {f"example.com/{owner}-{i}": 1 for i in range(count)}


def count(fleet, pod=plain_pod("p", requests=CPU)):
    (found,) = answers(fleet.report("/fit", pod)).values()
    return found["additionalReplicas"], found["accuracy"], found["pendingPods"]


def test_many_resource_names_are_counted_and_too_many_are_unknown_everywhere(cluster):
    namespace = cluster.new_namespace()
    for i in range(6):
        cluster.create(node_object(f"n{i}", {"cpu": 4, **names(f"node{i}", 200)}))
        cluster.create(plain_pod(f"p{i}", requests=CPU, limits=names(f"pod{i}", 200), nodeName=f"n{i}"), namespace)
    cluster.create(plain_pod("waiting", requests=CPU, limits=names("waiting", 1100)), namespace)

    with Fleet("--kubeconfig", cluster.kubeconfig, lab=cluster) as fleet, connect(fleet) as client:
        fleet.wait_known("lab")
        assert count(fleet) == (18, "exact", 1) and client.replicas("lab", CPU) == 18

        cluster.create(node_object("odd", {"cpu": 4, **names("odd", 1100)}))
        wait_until(lambda: not fleet.state("lab")["known"], "the cluster to become unknown")
        assert "Node odd" in fleet.state("lab")["error"] and "more than 1024" in fleet.state("lab")["error"]
        assert fleet.http("/readyz")[0] == 503 and fleet.metrics().value("gleaner_fleet_cluster_known") == 0
        assert count(fleet)[:2] == (None, "unknown")
        assert fleet.report("/model")["clusters"][0]["resourceSummary"] is None
        with refused(Code.UNAVAILABLE, "Node odd"):
            client.replicas("lab", CPU)

        cluster.delete("/api/v1/nodes/odd")
        wait_until(lambda: count(fleet) == (18, "exact", 1), "the count to come back")


def test_no_name_steers_the_terminal_of_whoever_reads_a_route(cluster):
    name = "example.com/r" + STEERING
    cluster.create(node_object("n", {"cpu": 4, name: 1}))
    with Fleet("--kubeconfig", cluster.kubeconfig, lab=cluster) as fleet:
        fleet.wait_known("lab")
        for route in "/metrics", "/model":
            text = fleet.http(route)[1]
            assert "example.com/r" in text and not set(STEERING) - set("[31m") & set(text)
        assert name in fleet.report("/model")["clusters"][0]["resourceSummary"]["allocatable"]


def test_a_kind_that_may_not_be_listed_lowers_only_the_answers_that_need_it(cluster, tmp_path):
    cluster.create(node_object("n", {"cpu": 4}))
    rules = documented_rules("member-rbac.yaml", "persistentvolumeclaims")
    kubeconfig = write_kubeconfig(tmp_path / "config", {"c": with_rules(cluster, "without-claims", rules)})
    wait_until(lambda: fit(cluster, kubeconfig, plain_pod("p", requests=CPU), status=None)["c"]["accuracy"] == "exact",
               "the grant to take effect")
    found = fit(cluster, kubeconfig, WITH_CLAIM, status=3)["c"]
    assert found["additionalReplicas"] == 4 and "persistentvolumeclaims" in found["uncounted"]


def test_the_kinds_that_were_dropped_in_an_outage_are_listed_again(cluster, tmp_path):
    cluster.create(node_object("n", {"cpu": 4}))
    with bridge_to(cluster) as bridge:
        kubeconfig = write_kubeconfig(tmp_path / "config", {"far": through(bridge.address, cluster)})
        with Fleet("--kubeconfig", kubeconfig, "--max-age=2s", lab=cluster) as fleet:
            wait_until(lambda: count(fleet, WITH_CLAIM) == (0, "exact", 0), "the first lists")
            with bridge.partitioned():
                wait_until(lambda: "doing without persistentvolumeclaims" in fleet.log(), "the claims to be dropped")
            wait_until(lambda: count(fleet, WITH_CLAIM) == (0, "exact", 0), "the claims to be listed again")
