"""The plans of `gleaner place` for whole jobs, and for several workloads that share the room, on snapshots."""

import itertools
import random

import pytest

from labkit import gleaner
from placing import (as_list, changed, column, deployment, job, jobset, machine, message, plan, replicas_of,
                     running, snapshots)

ZONE = "topology.kubernetes.io/zone"
TRAIN = jobset("train", leader=(1, 2), workers=(2, 3))


def nodes(*cpus):
    return [machine(f"n{i}", cpu) for i, cpu in enumerate(cpus)]


def verdicts(report):
    return [workload["verdict"] for workload in report["workloads"]]


def member(role, index, node, cpu):
    labels = {"app": "train", "jobset.sigs.k8s.io/jobset-name": "train", "jobset.sigs.k8s.io/replicatedjob-name": role}
    return running(f"train-{role}-{index}", node, {"cpu": cpu}, "Running" if node else "Pending", labels=labels)


def test_a_job_goes_whole_to_one_cluster(tmp_path):
    flags = snapshots(tmp_path, split=nodes(4, 4), snug=nodes(5, 3), ample=nodes(32))
    assert column(plan([TRAIN], *flags), "assigned") == [0, 0, 3]
    assert column(plan([TRAIN], *flags, "--strategy=dynamic"), "assigned") == [0, 0, 3]
    assert column(plan([TRAIN], *flags, "--strategy=static", "--weight=split=9", "--weight=snug=1"),
                  "assigned") == [0, 3, 0]
    assert column(plan([TRAIN], *flags[1:], "--strategy=duplicated"), "assigned") == [3, 3]
    assert message(plan([TRAIN], *flags, "--strategy=duplicated", status=1)).startswith("in split: ")

    placement = column(plan([TRAIN], *flags[:2]), "packing")[1]["placement"]
    assert sorted((row["role"], row["node"], row["pods"]) for row in placement) == [
        ("leader", "n0", 1), ("workers", "n0", 1), ("workers", "n1", 1)]


def test_a_jobs_room_is_not_counted_again(tmp_path):
    flags = snapshots(tmp_path, a=nodes(5, 4))
    assert verdicts(plan([TRAIN, deployment("web", 1)], *flags)) == ["fits", "fits"]
    assert verdicts(plan([TRAIN, deployment("web", 2)], *flags, status=1)) == ["fits", "no-room"]
    assert verdicts(plan([deployment("web", 2), TRAIN], *flags, status=1)) == ["fits", "no-room"]


def test_a_job_stays_where_it_is_and_needs_room_for_the_pods_that_wait(tmp_path):
    def held(cpus, *members, stored=TRAIN):
        return snapshots(tmp_path, home=[*nodes(*cpus), *filter(None, [stored]), *members], ample=nodes(64))

    running_pods = [member("leader", 0, "n0", 2), member("workers", 0, "n0", 3)]
    for stored in TRAIN, None:
        report = plan([TRAIN], *held([5, 3], *running_pods, member("workers", 1, "n1", 3), stored=stored))
        assert (column(report, "held"), column(report, "assigned")) == ([3, 0], [3, 0])

    waiting = [*running_pods, member("workers", 1, None, 3)]
    assert column(plan([TRAIN], *held([5, 3], *waiting)), "assigned") == [3, 0]
    assert "home has it, but no room for the 1 pod" in message(plan([TRAIN], *held([5, 2], *waiting), status=1))

    # A pod that is not there has yet to be created, unless the job says that one has succeeded.
    plan([TRAIN], *held([5, 2], *running_pods), status=1)
    plan([TRAIN], *held([5, 2], *running_pods, stored=TRAIN | {"status": {"replicatedJobsStatus": [{"succeeded": 1}]}}))

    ended = TRAIN | {"status": {"conditions": [{"type": "Completed", "status": "True"}]}}
    assert column(plan([TRAIN], *held([1], stored=ended)), "assigned") == [3, 0]


def test_a_job_whose_pods_change(tmp_path):
    pods = [member("leader", 0, "n0", 2), member("workers", 0, "n0", 3), member("workers", 1, "n0", 3)]
    bigger = jobset("train", leader=(1, 2), workers=(2, 4))
    for cpu, status in (18, 0), (10, 3), (9, 1):
        plan([bigger], *snapshots(tmp_path, a=[*nodes(cpu), TRAIN, *pods]), status=status)


def test_all_pods_in_one_zone(tmp_path):
    def zoned(*zones):
        return [changed(machine(f"n{i}", 4), "metadata.labels", {ZONE: zone}) for i, zone in enumerate(zones)]

    flags = snapshots(tmp_path, wide=zoned("x", "y", "z"), narrow=zoned("x", "x"))
    assert column(plan([deployment("web", 8)], *flags), "assigned") == [8, 0]
    report = plan([deployment("web", 8)], *flags, "--same-topology", ZONE)
    assert (column(report, "assigned"), column(report, "packing")[1]["domain"]) == ([0, 8], "x")
    plan([deployment("web", 9)], *flags, "--same-topology", ZONE, status=1)


def definition(group, kind):
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{kind.lower()}s.{group}"}, "spec": {"group": group, "names": {"kind": kind}}}


def test_a_cluster_without_the_kind_cannot_take_the_job(tmp_path):
    own = definition("jobset.x-k8s.io", "JobSet")
    flags = snapshots(tmp_path, ample=[*nodes(64), definition("example.com", "JobSet")], snug=[*nodes(8), own])
    assert column(plan([TRAIN], *flags), "assigned") == [0, 3]
    assert "has no kind JobSet" in message(plan([TRAIN], flags[0], status=1))
    plan([TRAIN, own], flags[0])


def test_an_unknown_kind_makes_the_plan_undetermined(tmp_path):
    flags = snapshots(tmp_path, a=nodes(4))
    odd = {"apiVersion": "example.com/v1", "kind": "Trainer", "metadata": {"name": "odd"},
           "spec": {"template": deployment("odd", 1)["spec"]["template"]}}
    report = plan([deployment("web", 1), odd], *flags, status=3)
    assert verdicts(report) == ["fits", "undetermined"] and "Trainer" in message(report, 1)
    plan([deployment("web", 5), odd], *flags, status=1)
    assert "Trainer default/odd: undetermined" in gleaner("place", "-f-", *flags, input=as_list(odd), status=3).stdout


def test_a_generated_name_is_new_every_time(tmp_path):
    web = deployment("web", 2)
    flags = snapshots(tmp_path, a=[*nodes(3), web, *replicas_of(web, "n0", "n0")])
    assert column(plan([web | {"metadata": {"generateName": "web"}}], *flags, status=1), "held") == [0]


def test_an_earlier_workload_leaves_a_later_one_the_only_cluster_that_suits_it(tmp_path):
    flags = snapshots(tmp_path, large=nodes(8), small=nodes(2, 2))
    report = plan([deployment("small", 4), deployment("large", 1, cpu=8)], *flags)
    assert [column(report, "assigned", i) for i in (0, 1)] == [[0, 4], [1, 0]]


def test_room_that_another_workload_gives_up(tmp_path):
    web = deployment("web", 4)
    flags = snapshots(tmp_path, a=[*nodes(2, 2), web, *replicas_of(web, "n0", "n0", "n1", "n1")])
    plan([deployment("next", 4), deployment("web", 0)], *flags)
    assert "Deployment web gives up" in message(plan([deployment("next", 2), deployment("web", 2)], *flags, status=3))
    plan([deployment("next", 3), deployment("web", 2)], *flags, status=1)


def packs(cpus, pods):
    return any(all(sum(pod for pod, at in zip(pods, choice) if at == node) <= cpu for node, cpu in enumerate(cpus))
               for choice in itertools.product(range(len(cpus)), repeat=len(pods)))


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 500), marks=pytest.mark.slow)],
                         ids=["few", "many"])
def test_the_workloads_of_a_file_fit_one_cluster_exactly_if_a_packing_exists(tmp_path, seeds):
    answers = set()
    for seed in seeds:
        draw = random.Random(seed)
        shapes = [(draw.randint(1, 2), draw.randint(1, 6)) for _ in range(4)]
        pods = [cpu for count, cpu in shapes for _ in range(count)]
        # The nodes have just enough in all, so that only a good packing will do.
        cuts = sorted(draw.sample(range(1, sum(pods)), 2))
        cpus = [end - start for start, end in zip([0, *cuts], [*cuts, sum(pods)])]
        objects = [deployment("a", *shapes[0]), jobset("b", x=shapes[1], y=shapes[2]), deployment("c", *shapes[3])]
        draw.shuffle(objects)
        answers.add(fits := packs(cpus, pods))
        plan(objects, *snapshots(tmp_path, a=nodes(*cpus)), status=0 if fits else 1)
    assert answers == {True, False}


def test_the_members_of_a_gang_go_together_and_stay(tmp_path):
    gang = [running(f"rank-{i}", None, {"cpu": 2}, labels={"scheduling.x-k8s.io/pod-group": "ranks"}) for i in range(3)]
    assert column(plan(gang, *snapshots(tmp_path, a=nodes(5), b=nodes(2, 2, 2))), "assigned") == [0, 3]
    plan(gang, *snapshots(tmp_path, a=nodes(5), b=nodes(5)), status=1)

    bound = [changed(pod, "spec.nodeName", "n0") for pod in gang]
    assert column(plan(gang, *snapshots(tmp_path, a=[*nodes(6), *bound], b=nodes(64))), "assigned") == [3, 0]
    plan(gang, *snapshots(tmp_path, a=[*nodes(5), *bound[:2], gang[2]], b=nodes(64)), status=1)


def test_an_argo_rollout_is_divided_and_its_update_needs_room(tmp_path):
    web = deployment("web", 2, cpu=3) | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    assert column(plan([web], *snapshots(tmp_path, a=nodes(4), b=nodes(4))), "assigned") == [1, 1]

    flags = snapshots(tmp_path, a=[*nodes(4, 4, 4), web, *replicas_of(web, "n0", "n1")])
    newer = changed(web, "spec.template.spec.containers.0.image", "app:2")
    plan([changed(newer, "spec.strategy", {"canary": {}})], *flags)
    report = plan([changed(newer, "spec.strategy", {"blueGreen": {"activeService": "web"}})], *flags, status=3)
    assert "would stall with 1 of 2" in message(report)


def test_a_queues_quota_is_not_counted_again(tmp_path):
    def kueue(kind, name, **spec):
        return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind,
                "metadata": {"name": name, "namespace": "default"}, "spec": spec}

    def queued(workload):
        return changed(workload, "metadata.labels", {"kueue.x-k8s.io/queue-name": "local"})

    groups = [{"coveredResources": ["cpu"],
               "flavors": [{"name": "any", "resources": [{"name": "cpu", "nominalQuota": 10}]}]}]
    cluster = [*nodes(64), kueue("ResourceFlavor", "any"), kueue("LocalQueue", "local", clusterQueue="team"),
               kueue("ClusterQueue", "team", namespaceSelector={}, resourceGroups=groups)]
    flags = snapshots(tmp_path, a=cluster)
    plan([queued(TRAIN), queued(job("two", parallelism=2))], *flags)
    report = plan([queued(TRAIN), queued(job("three", parallelism=3))], *flags, status=1)
    assert verdicts(report) == ["fits", "no-room"] and column(report, "queue", 1)[0]["clusterQueue"] == "team"
    assert verdicts(plan([queued(job("three", parallelism=3)), queued(TRAIN)], *flags, status=1)) == ["fits", "no-room"]

    large = queued(job("large", parallelism=11))
    plan([large], *snapshots(tmp_path, a=[*cluster, changed(large, "spec.suspend", True)]), status=1)
