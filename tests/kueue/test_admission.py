"""`gleaner fit` against the real Kueue, on seeded scenarios. KUEUE_SEEDS=17:18 runs one again."""

import collections
import concurrent.futures
import json
import os
import time

from labkit import gleaner, wait_until
from queue_scenarios import KUEUE, Scenario

SEEDS = range(*map(int, os.environ.get("KUEUE_SEEDS", "0:75").split(":")))
BATCH = 75
QUIET_S, CYCLES = 3, 6
KINDS = ("clusterqueues", "localqueues", "resourceflavors", "cohorts", "topologies")


def create(lab, objects):
    for obj in objects:
        lab.create(obj)
        if obj["kind"] == "AdmissionCheck":
            lab.patch(f"{lab.collection(obj)}/{obj['metadata']['name']}/status", {"status": obj["status"]})


def condition(workload, kind):
    return next((each for each in workload.get("status", {}).get("conditions", []) if each["type"] == kind), {})


def run_cycles(lab):
    """Kueue takes one workload from each queue in a cycle, so it has run that many once these are admitted."""
    path = f"/apis/{KUEUE}/namespaces/default/workloads"
    template = {"spec": {"containers": [{"name": "main", "image": "example.invalid/app"}]}}
    for _ in range(CYCLES):
        lab.request("POST", path, {"apiVersion": KUEUE, "kind": "Workload", "metadata": {"generateName": "clock"},
                                   "spec": {"queueName": "clock", "podSets": [{"name": "main", "template": template}]}})
    wait_until(lambda: all(condition(each, "Admitted") for each in lab.items(path)), "Kueue's scheduler", 120, 0.3)
    lab.request("DELETE", path)


def settle(lab, workloads):
    """Kueue has no word for being done, and passes over some workloads in silence. So this waits until nothing has
    changed for some cycles, and for longer than Kueue delays the status of a queue."""
    latest, since = None, 0

    def is_quiet():
        nonlocal latest, since
        run_cycles(lab)
        found = [each for each in lab.items(f"/apis/{KUEUE}/workloads") if each["metadata"]["namespace"] != "default"]
        queues = [each.get("status")
                  for each in lab.items(f"/apis/{KUEUE}/clusterqueues") if each["metadata"]["name"] != "clock"]
        state = queues, [(each.get("status", {}).get("admission"), condition(each, "QuotaReserved").get("status"),
                          condition(each, "Admitted").get("status")) for each in found]
        if state != latest:
            latest, since = state, time.monotonic()
        return len(found) >= workloads and all(queues) and time.monotonic() - since > QUIET_S

    wait_until(is_quiet, "Kueue to settle", 300, 1)


def ask_gleaner(lab, scenarios, version, directory):
    paths = ["/api/v1/nodes", "/api/v1/namespaces", *(f"/apis/kueue.x-k8s.io/{version}/{kind}" for kind in KINDS)]
    lists = [lab.get(path) for path in paths]
    items = [{"apiVersion": found["apiVersion"], "kind": found["kind"].removesuffix("List")} | item
             for found in lists for item in found["items"]]
    snapshot, jobs = directory / f"{scenarios[0].name}-{version}.json", directory / f"{scenarios[0].name}-jobs.json"
    snapshot.write_text(json.dumps({"kind": "List", "items": items}))
    jobs.write_text(json.dumps({"kind": "List", "items": [each.job for each in scenarios]}))
    result = gleaner("fit", "-f", jobs, "--snapshot", f"lab={snapshot}", "-o", "json", status=None)
    assert result.returncode in (0, 1, 3), result.stderr
    return [each["clusters"][0]["queue"] for each in json.loads(result.stdout)["workloads"]]


def outcome(lab, scenario):
    """The pods that Kueue admitted, the flavors of each workload that it admitted, and its messages."""
    found = [each for each in lab.items(f"/apis/{KUEUE}/namespaces/{scenario.name}/workloads")
             if each["metadata"].get("ownerReferences")]
    assert len(found) == len(scenario.submitted()) * scenario.has_queue(), scenario.name
    admitted = [each["status"]["admission"]["podSetAssignments"]
                for each in found if condition(each, "Admitted").get("status") == "True"]
    flavors = [{(each["name"], resource, flavor) for each in sets for resource, flavor in each["flavors"].items()}
               for sets in admitted]
    return (sum(each["count"] for sets in admitted for each in sets), flavors,
            {condition(each, "QuotaReserved").get("message") for each in found})


def disagreement(answer, pods, flavors):
    if answer["verdict"] == "undetermined":
        return None
    if answer["pods"] != pods:
        return "the pods admitted"
    ours = {(each["role"], each["resource"], each["flavor"]) for each in answer["flavors"]}
    return "the flavors" if pods and ours not in flavors else None


def test_verdicts_and_flavors_agree_with_kueue(lab, tmp_path):
    faults, seen, workloads = [], collections.Counter(), 0
    create(lab, [{"apiVersion": KUEUE, "kind": kind, "metadata": {"name": "clock"}, "spec": spec}
                 for kind,
                 spec in (("ClusterQueue", {"namespaceSelector": {}}), ("LocalQueue", {"clusterQueue": "clock"}))])
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for start in range(0, len(SEEDS), BATCH):
            scenarios = [Scenario(seed) for seed in SEEDS[start:start + BATCH]]
            list(pool.map(lambda each: create(lab, each.objects + each.workloads), scenarios))
            workloads += sum(len(each.workloads) for each in scenarios)
            settle(lab, workloads)
            for obj, change in (pair for each in scenarios for pair in each.changes):
                lab.patch(f"{lab.collection(obj)}/{obj['metadata']['name']}", change)
            answers = ask_gleaner(lab, scenarios, "v1beta2", tmp_path)
            older = ask_gleaner(lab, scenarios, "v1beta1", tmp_path)
            list(pool.map(lambda each: create(lab, each.submitted()), scenarios))
            workloads += sum(len(each.submitted()) for each in scenarios if each.has_queue())
            settle(lab, workloads)
            for scenario, answer, old in zip(scenarios, answers, older):
                pods, flavors, messages = outcome(lab, scenario)
                assert (answer is not None) == scenario.has_queue(), scenario.name
                if not answer:
                    seen["no queue"] += 1
                    continue
                seen.update([answer["verdict"], f"{answer['verdict']}: {answer['reason']}"
                             if answer["reason"] else scenario.job["kind"]])
                seen["borrowing"] += any(each["borrows"] for each in answer["flavors"])
                if wrong := disagreement(answer, pods, flavors) or (old != answer and f"v1beta1 gives {old}"):
                    faults.append(f"{scenario.name}: {wrong}: Kueue admitted {pods} with {flavors}, {messages}; "
                                  f"we say {answer}")
                    print(faults[-1])
            print(f"up to {scenarios[-1].name}: {len(faults)} disagreements", dict(sorted(seen.items())), flush=True)
    assert not faults, "\n\n".join(faults)
    if len(SEEDS) >= BATCH:
        assert min(seen["admitted"], seen["held"]) >= 0.2 * len(SEEDS) and seen["undetermined"] <= 0.2 * len(SEEDS)
