"""What `gleaner place` makes of replicas that a cluster holds, and of updates to them, on snapshots."""

import pytest

from placing import changed, column, deployment, job, machine, message, plan, replicas_of, running, snapshots

HOST = "kubernetes.io/hostname"
ONE_PER_HOST = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
    {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}}]}}


def nodes(*cpus):
    return [machine(f"n{i}", cpu) for i, cpu in enumerate(cpus)]


def rolling(workload, **limits):
    return changed(workload, "spec.strategy", {"rollingUpdate": limits})


def new_image(workload):
    return changed(workload, "spec.template.spec.containers.0.image", "app:2")


def stateful(name, replicas, cpu=1, **spec):
    workload = deployment(name, replicas, cpu) | {"kind": "StatefulSet"}
    workload["spec"] |= spec
    return workload


def quota(hard, used):
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team", "namespace": "default"},
            "spec": {"hard": hard}, "status": {"hard": hard, "used": used}}


def half_pending(workload):
    return [*nodes(4, 4), workload, *replicas_of(workload, "n0", "n1", None, None)]


def test_pending_replicas_without_room_do_not_fit(tmp_path):
    web = deployment("web", 4, cpu=3)
    flags = snapshots(tmp_path, a=half_pending(web))
    report = plan([web], *flags, status=1)
    assert message(report) == "room for 2 of 4; a holds 2 with neither a node nor room"
    assert [column(report, key) for key in ("held", "heldWithoutRoom", "assigned")] == [[4], [2], [4]]
    plan([deployment("web", None, cpu=3)], *flags, status=1)
    plan([web], *flags, "--strategy=duplicated", status=1)
    plan([web], *flags, "--replicas=3", status=1)
    assert column(plan([web], *flags, "--replicas=2"), "assigned") == [2]
    # Smaller pods would all fit, but no old one may go before a new one runs.
    plan([deployment("web", 4, cpu=2)], *flags, status=3)
    assert column(plan([deployment("web", 4, cpu=1)], *flags), "assigned") == [4]
    plan([new_image(web)], *flags, status=1)


def test_pending_replicas_that_have_room_fit_though_they_fill_their_quota(tmp_path):
    web = deployment("web", 4, cpu=2)
    flags = snapshots(tmp_path, a=[*half_pending(web), quota({"pods": "4"}, {"pods": "4"})])
    assert column(plan([web], *flags), "assigned") == [4]
    plan([web], *flags, "--replicas=5", status=1)


def test_a_nominated_replica_has_its_room(tmp_path):
    web = deployment("web", 1, cpu=3)
    pod = changed(replicas_of(web, None)[0], "status.nominatedNodeName", "n0")
    assert column(plan([web], *snapshots(tmp_path, a=[*nodes(4), web, pod])), "assigned") == [1]


@pytest.mark.parametrize("workload, flags, assigned", [
    (deployment("web", 4, cpu=3), [], [2, 2]),
    (deployment("web", 4, cpu=3), ["--strategy=dynamic", "--replicas=5"], [2, 3]),
    (deployment("web", 4, cpu=3), ["--strategy=static", "--weight=a=3", "--weight=b=1"], None),
    (stateful("web", 4, cpu=3), [], None),
    (changed(job("web", parallelism=4), "spec.template.spec.containers.0.resources.requests.cpu", "3"), [], None),
], ids=["aggregated", "dynamic", "static", "stateful", "job"])
def test_only_replicas_without_identity_move_to_where_there_is_room(tmp_path, workload, flags, assigned):
    where = snapshots(tmp_path, a=half_pending(workload), b=nodes(64))
    report = plan([workload], *where, *flags, status=0 if assigned else 1)
    assert column(report, "assigned") == (assigned or [4, 0])


def test_a_pod_that_is_there_needs_room_only_while_it_waits(tmp_path):
    pod = running("p", None, {"cpu": 3})
    for node, phase, status in ("n0", "Running", 0), (None, "Pending", 1), ("n0", "Succeeded", 0):
        flags = snapshots(tmp_path, a=[*nodes(4), running("other", "n0", {"cpu": 2}),
                                       running("p", node, {"cpu": 3}, phase)])
        assert column(plan([pod], *flags, status=status), "held") == [1]


def update(tmp_path, old, new, cpus, status, others=(), stored=True):
    """Plans `new` where each of the first nodes runs one pod of `old`."""
    pods = replicas_of(old, *(f"n{i}" for i in range(old["spec"]["replicas"])))
    return plan([new], *snapshots(tmp_path, a=[*nodes(*cpus), *[old] * stored, *pods, *others]), status=status)


@pytest.mark.parametrize("replicas, limits, status", [
    (2, {"maxSurge": 1, "maxUnavailable": 0}, 3),
    (2, {"maxSurge": 0, "maxUnavailable": 1}, 0),
    (3, {}, 3),  # a quarter of 3 rounds down to 0
    (4, {}, 0),
    (4, {"maxUnavailable": "24%"}, 3),
    (4, {"maxSurge": "1%", "maxUnavailable": "1%"}, 3),  # the surge rounds up
    (4, {"maxSurge": "0%", "maxUnavailable": "1%"}, 0),  # where both are 0, one pod may go
])
def test_an_update_in_a_full_cluster(tmp_path, replicas, limits, status):
    web = rolling(deployment("web", replicas, cpu=3), **limits)
    report = update(tmp_path, web, new_image(web), [4] * replicas, status)
    assert not status or message(report).startswith(f"its update in a would stall with 0 of {replicas} new pods")
    update(tmp_path, web, new_image(web), [4] * replicas, status, stored=False)
    update(tmp_path, web, new_image(web), [4] * (replicas + 1), 0)
    update(tmp_path, web, web, [4] * replicas, 0)


@pytest.mark.parametrize("path, value, others, cause", [
    ("spec.template.spec.affinity", ONE_PER_HOST, [], "anti-affinity"),
    ("spec.template.spec.containers.0.ports", [{"containerPort": 80, "hostPort": 80}], [], "port"),
    ("spec.minReadySeconds", 0, [quota({"pods": "2"}, {"pods": "2"})], "quota"),
    ("spec.minReadySeconds", 0, [quota({"count/replicasets.apps": "1"}, {"count/replicasets.apps": "1"})], "quota"),
], ids=["anti-affinity", "host-port", "pods-quota", "replicasets-quota"])
def test_what_else_keeps_a_surge_pod_out(tmp_path, path, value, others, cause):
    web = changed(deployment("web", 2), path, value)
    assert cause in message(update(tmp_path, web, new_image(web), [64, 64], 3, others))
    update(tmp_path, web, web, [64, 64], 0, others)
    if "replicasets" not in str(others):
        update(tmp_path, web, rolling(new_image(web), maxUnavailable=1), [64, 64], 0, others)


def test_recreate_needs_room_only_for_the_new_pods(tmp_path):
    def recreating(cpu):
        return changed(new_image(deployment("web", 2, cpu)), "spec.strategy", {"type": "Recreate"})

    update(tmp_path, deployment("web", 2, cpu=3), recreating(4), [4, 4], 0)
    assert "would end with 1 of 2" in message(update(tmp_path, deployment("web", 2, cpu=3), recreating(5), [5, 4], 1))


def test_an_update_that_gets_part_of_the_way(tmp_path):
    bigger = rolling(deployment("web", 3, cpu=4), maxUnavailable=1)
    assert "stall" in message(update(tmp_path, deployment("web", 3, cpu=3), bigger, [4, 4, 3], 3))
    update(tmp_path, deployment("web", 3, cpu=3), bigger, [4, 4, 4], 0)


def test_an_update_whose_fate_depends_on_which_pod_goes_first(tmp_path):
    old = deployment("web", 2, cpu=3)
    new = rolling(deployment("web", 2, cpu=2), maxSurge=0, maxUnavailable=1)
    cordoned = changed(machine("n1", 4), "spec", {"unschedulable": True})
    flags = snapshots(tmp_path, a=[machine("n0", 4), cordoned, old, *replicas_of(old, "n0", "n1")])
    report = plan([new], *flags, status=3)
    assert message(report) == "its update in a may stall: that depends on which old pods go first"


def test_smaller_pods_make_room_for_more(tmp_path):
    old = deployment("web", 2, cpu=4)
    recreating = changed(deployment("web", 8), "spec.strategy", {"type": "Recreate"})
    assert column(update(tmp_path, old, recreating, [4, 4], 0), "assigned") == [8]
    update(tmp_path, old, deployment("web", 8), [4, 4], 3)
    update(tmp_path, old, deployment("web", 9), [4, 4], 1)


def test_a_stateful_set_replaces_one_pod_at_a_time(tmp_path):
    old = stateful("web", 2, cpu=3)
    update(tmp_path, old, new_image(old), [4, 4], 0)
    update(tmp_path, old, stateful("web", 2, cpu=5), [4, 4], 3)
    update(tmp_path, old, stateful("web", 2, cpu=5, updateStrategy={"type": "OnDelete"}), [4, 4], 0)
    update(tmp_path, old, stateful("web", 2, cpu=5), [4, 4, 5], 3)
    update(tmp_path, old, stateful("web", 2, cpu=5, updateStrategy={"rollingUpdate": {"partition": 1}}), [4, 4, 5], 0)


def test_a_stateful_sets_volumes_may_tie_its_pods_to_their_nodes(tmp_path):
    claims = [{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"],
                                                      "resources": {"requests": {"storage": "1Gi"}}}}]
    old = stateful("web", 2, cpu=3, volumeClaimTemplates=claims)
    update(tmp_path, old, new_image(old), [4, 4], 0)
    bigger = stateful("web", 2, cpu=5, volumeClaimTemplates=claims)
    assert "volumes may not follow" in message(update(tmp_path, old, bigger, [4, 4, 64], 3))


def test_a_rollout_that_has_stalled_already(tmp_path):
    web = deployment("web", 2, cpu=3)
    stalled = web | {"status": {"observedGeneration": 2, "replicas": 3, "updatedReplicas": 1}}
    flags = snapshots(tmp_path, a=[*nodes(4, 4), stalled, *replicas_of(web, "n0", "n1", None)])
    assert "would stall" in message(plan([web], *flags, status=3))


def test_a_later_workload_may_take_the_room_to_surge(tmp_path):
    web = deployment("web", 1, cpu=3)
    flags = snapshots(tmp_path, a=[*nodes(4, 4), web, *replicas_of(web, "n0")])
    plan([new_image(web), deployment("small", 1)], *flags)
    report = plan([new_image(web), deployment("large", 1, cpu=3)], *flags, status=3)
    assert [w["verdict"] for w in report["workloads"]] == ["undetermined", "fits"]


def test_a_long_update_with_one_spare_place(tmp_path):
    web = rolling(deployment("web", 200, cpu=3), maxSurge=1, maxUnavailable=0)
    update(tmp_path, web, new_image(web), [4] * 201, 0)


def test_a_namesake_in_another_namespace_is_not_held(tmp_path):
    web = deployment("web", 2)
    elsewhere = web | {"metadata": {"name": "web", "namespace": "other"}}
    assert column(plan([web], *snapshots(tmp_path, a=[*nodes(4), elsewhere]), "--replicas=1"), "held") == [0]
