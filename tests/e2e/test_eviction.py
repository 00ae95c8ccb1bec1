"""The eviction rules against a real API server and real cgroups. The node's memory use is dictated."""

import pytest

from eviction_kit import PressedNode, protect, rule, status, wait_event, wait_seen, wait_state
from labkit import BATCH_CPU, SPIN, ApiError, batch_pod, holds, plain_pod, wait_until

BE = {"koordinator.sh/qosClass": "BE"}
OPTED_IN = {"koordinator.sh/eviction-enabled": "true"}


def config(own=None, colocation=None, **thresholds):
    """The memory threshold is the default, 70%, so at 70% two percent must go: 20 MiB."""
    return {"colocation": colocation or {}, "resourceUsedThresholdWithBE": thresholds,
            "gleaner": {"memoryEvictCoolTimeSeconds": 0, "cpuEvictCoolTimeSeconds": 0, **(own or {})}}


@pytest.fixture
def pressed_node(api_lab, keep_node):
    return keep_node(PressedNode(api_lab))


def leaving(node):
    return {pod.name for pod in node.pods if pod.leaving()}


def test_a_slow_victim_is_the_only_one_also_across_a_restart(pressed_node):
    node = pressed_node
    big = node.add_holder("big", 60, terminationGracePeriodSeconds=30)
    node.add_holder("small", 30)
    agent = node.start_agent(config())
    node.use(69)
    holds(lambda: not leaving(node), "nothing goes under the threshold", 1.2)

    node.use(70)
    event = wait_event(big, "evictPodSuccess")
    assert event["type"] == "Warning"
    assert "BEMemoryEvict" in event["message"] and "(70%, threshold 70%)" in event["message"]
    wait_state(agent, "BEMemoryEvict", "waiting")
    metrics = agent.metrics()
    assert metrics.value("koordlet_pod_eviction", reason="evicted", node=node.name) == 1
    assert metrics.value("koordlet_pod_eviction_detail", pod_name="big", pod_namespace=node.namespace) == 1
    assert metrics.value("gleaner_evictions_total", rule="BEMemoryEvict", result="evicted") == 1

    agent.kill()
    agent = node.start_agent(config())
    wait_state(agent, "BEMemoryEvict", "waiting")
    assert leaving(node) == {"big"}

    node.hide_free(35)  # where its 60 MiB go, unseen by MemAvailable
    big.delete()
    wait_state(agent, "BEMemoryEvict", "watching")
    holds(lambda: not leaving(node), "the shortage is not paid for twice", 1.2)

    node.hide_free(5)  # something else has taken them
    wait_until(lambda: leaving(node) == {"small"}, "the second victim")


def test_crumbs_wait_for_a_victim_that_nearly_covers_the_need(pressed_node):
    node = pressed_node
    big = node.add_holder("big", 60, terminationGracePeriodSeconds=30)
    crumb = node.add_pod(batch_pod("crumb"))
    agent = node.start_agent(config())
    wait_seen(agent, big, crumb)

    node.use(76)
    wait_event(big, "evictPodSuccess")
    holds(lambda: leaving(node) == {"big"}, "the crumb waits", 1.2)
    big.delete()
    wait_until(lambda: leaving(node) == {"crumb"}, "the crumb, as the shortage lasts")


def test_refusals_move_on_to_the_next_victim_despite_the_cooldown(pressed_node):
    node = pressed_node
    budgeted = node.add_holder("budgeted", 70, labels={"budget": "one"})
    twice = node.add_holder("twice", 55, labels={"budget": "two"})
    victim = node.add_holder("victim", 40)
    node.add_holder("spared", 25)
    budget = protect(node, "one", {"budget": "one"})
    protect(node, "two-a", {"budget": "two"})
    protect(node, "two-b", {"budget": "two"})
    agent = node.start_agent(config({"memoryEvictCoolTimeSeconds": 3600}))

    node.use(70)
    wait_event(victim, "evictPodSuccess")
    assert "disruption budget" in wait_event(budgeted, "evictPodFail")["message"]
    assert "more than one PodDisruptionBudget" in wait_event(twice, "evictPodFail")["message"]
    assert agent.metrics().value("gleaner_evictions_total", rule="BEMemoryEvict", result="refused") == 2

    node.use(90)
    wait_state(agent, "BEMemoryEvict", "cooling")
    assert leaving(node) == {"victim"}

    node.lab.delete(budget)
    agent.configure(config())
    wait_until(lambda: leaving(node) == {"victim", "spared", "budgeted"}, "the refused pod to be tried again")


def test_an_eviction_names_the_pods_uid(pressed_node):
    """An admission policy refuses every eviction, and says which precondition it carried."""
    node = pressed_node
    pod = node.add_holder("hog", 30)
    group = "admissionregistration.k8s.io/v1"
    objects = [{"apiVersion": group, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": node.name}, "spec": {
        "matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
                                                "resources": ["pods/eviction"]}]},
        "validations": [{"expression": f"request.namespace != '{node.namespace}'",
                         "messageExpression": "'for ' + object.deleteOptions.preconditions.uid"}]}},
               {"apiVersion": group, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": node.name},
                "spec": {"policyName": node.name, "validationActions": ["Deny"]}}]

    def refused():
        try:
            node.lab.request("POST", f"{pod.path}/eviction?dryRun=All",
                             {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}})
        except ApiError:
            return True

    try:
        for each in objects:
            node.lab.create(each)
        node.start_agent(config())
        wait_until(refused, "the policy to apply")
        node.use(70)
        assert f"for {pod.uid}" in wait_event(pod, "evictPodFail")["message"]
    finally:
        for each in objects:
            node.lab.delete(f"{node.lab.collection(each)}/{node.name}")


def test_only_batch_pods_go_and_never_critical_ones(pressed_node):
    node = pressed_node
    node.add_holder("service", 20, plain_pod, requests={"cpu": "10m"})
    node.add_holder("best-effort", 20, plain_pod, labels=OPTED_IN)
    node.add_holder("critical", 20, priorityClassName="system-node-critical")
    node.add_holder("barred", 20, annotations={"koordinator.sh/eviction-policy": '["BECPUEvict"]'})
    node.add_holder("malformed", 20, annotations={"koordinator.sh/eviction-policy": "[BEMemoryEvict"})
    node.add_holder("allowed", 20, annotations={"koordinator.sh/eviction-policy": '["BEMemoryEvict"]'})
    relabelled = node.add_holder("relabelled", 20, plain_pod, labels=BE)
    agent = node.start_agent(config())
    wait_seen(agent, relabelled)
    node.lab.patch(relabelled.path, {"metadata": {"labels": {"koordinator.sh/qosClass": "LS"}}})

    node.use(90)
    wait_until(lambda: leaving(node) >= {"allowed", "relabelled"}, "the evictions")
    wait_state(agent, "BEMemoryEvict", "blocked")
    assert leaving(node) == {"allowed", "relabelled"}
    assert agent.metrics().value("gleaner_eviction_blocked", rule="BEMemoryEvict") == 1
    assert agent.log().count("is blocked") == 1


def test_nothing_goes_in_a_dry_run_or_on_an_unreadable_node(pressed_node):
    node = pressed_node
    pod = node.add_holder("hog", 40)
    agent = node.start_agent(config({"memoryKillPercent": 80}), args=["--dry-run"])
    node.use(90)
    agent.wait_log(f"BEMemoryEvict would remove {node.namespace}/hog")
    agent.wait_log(f"MemoryKill would remove {node.namespace}/hog")
    agent.stop()

    node.write_meminfo("MemTotal: 1024000 kB\nMemFree: 0 kB\n")
    agent = node.start_agent(config({"memoryKillPercent": 80}), wait=False)
    wait_seen(agent, pod)
    assert rule(agent, "BEMemoryEvict")["state"] == "unknown"
    assert pod.running() and pod.cgroup.pids()
    assert not {event["reason"] for event in pod.events()} & {"evictPodSuccess", "evictPodFail", "killPod"}


def test_priority_eviction_takes_pods_that_opted_in_in_their_order(pressed_node):
    node = pressed_node
    mid = {**OPTED_IN, "koordinator.sh/priority-class": "koord-mid"}
    service = {"make": plain_pod, "requests": {"cpu": "10m"}}
    node.add_holder("silent", 50, labels={"koordinator.sh/priority-class": "koord-mid"}, **service)
    node.add_holder("prod", 50, labels=OPTED_IN, **service)
    node.add_holder("second", 50, labels=mid, **service)
    first = node.add_holder("first", 25, labels=mid, annotations={"koordinator.sh/eviction-priority": "-1"}, **service)
    agent = node.start_agent(config(evictEnabledPriorityThreshold=7999))

    node.use(70)
    assert wait_event(first, "evictPodSuccess")["message"].startswith("MemoryEvict ")
    wait_state(agent, "MemoryEvict", "waiting")
    assert leaving(node) == {"first"}
    node.use(95)
    wait_state(agent, "MemoryEvict", "blocked")
    wait_until(lambda: leaving(node) == {"first", "second"}, "the second victim")


def test_cpu_use_evicts_a_pod_that_opted_in(pressed_node):
    node = pressed_node
    busy = {"command": SPIN, "limits": {"cpu": "100m"}}
    node.add_pod(plain_pod("silent", **busy))
    pod = node.add_pod(plain_pod("asks", labels=OPTED_IN, **busy))
    agent = node.start_agent(config(cpuEvictThresholdPercent=0, evictEnabledPriorityThreshold=9999))
    assert wait_event(pod, "evictPodSuccess")["message"].startswith("CPUEvict ")
    wait_until(lambda: rule(agent, "CPUEvict")["state"] in ("blocked", "waiting"), "the next round")
    assert leaving(node) == {"asks"}


def test_allocatable_eviction_judges_the_offer_before_it_is_raised_to_what_pods_hold(pressed_node):
    node = pressed_node
    node.add_pod(batch_pod("silent", mcpu=300))
    node.add_pod(batch_pod("small", mcpu=100, labels=OPTED_IN))
    large = node.add_pod(batch_pod("large", mcpu=200, labels=OPTED_IN))
    unadmitted = node.bind_pod(batch_pod("unadmitted", mcpu=10**15))
    rules = {"cpuAllocatableEvictThresholdPercent": 110, "cpuAllocatableEvictLowerPercent": 100,
             "allocatableEvictPriorityThreshold": 5999}
    ample = {"cpuReclaimThresholdPercent": 10000, "metricReportIntervalSeconds": 1}
    agent = node.start_agent(config(colocation=ample, **rules))
    wait_state(agent, "CPUAllocatableEvict", "watching")
    assert not leaving(node)
    unadmitted.delete()

    agent.configure(config(colocation={**ample, "batchCPUThresholdPercent": 0}, **rules))
    assert "600m of kubernetes.io/batch-cpu and the offer is 0m" in wait_event(large, "evictPodSuccess")["message"]
    wait_until(lambda: leaving(node) == {"large", "small"}, "both pods that opted in to go")
    wait_until(lambda: node.offer(BATCH_CPU) == 600, "the Node to show what its pods hold")


def test_without_the_api_server_only_the_kill_setting_acts(pressed_node):
    node = pressed_node
    service = node.add_holder("service", 80, plain_pod, requests={"cpu": "10m"})
    hog = node.add_holder("hog", 50, annotations={"koordinator.sh/eviction-policy": "[]"})
    small = node.add_holder("small", 30)
    agent = node.start_agent(config())
    wait_seen(agent, hog, small)

    with node.lab.outage():
        wait_until(lambda: status(agent)["missing"], "the agent to notice the outage")
        node.use(99)
        wait_state(agent, "BEMemoryEvict", "blocked")
        assert hog.cgroup.pids() and small.cgroup.pids()

        node.use(90)
        agent.configure(config({"memoryKillPercent": 95}))
        agent.wait_log("reloaded")
        node.use(95)
        agent.wait_log(f"MemoryKill killed {node.namespace}/hog")
        node.use(10)
        wait_until(lambda: not hog.cgroup.pids(), "the hog to die")
        assert service.cgroup.pids()
        assert agent.log().split("MemoryKill killed ")[1].startswith(f"{node.namespace}/hog")
