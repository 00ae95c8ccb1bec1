"""The benchmarks and many tests stand on the simulated node, so it is checked against the real one."""

from labkit import plain_pod

RESOURCES = {"requests": {"cpu": "100m", "memory": "32Mi"}, "limits": {"cpu": "250m", "memory": "64Mi"}}


def layout(node):
    pod = node.add_pod(plain_pod("web", **RESOURCES))
    main = pod.container_cgroup()
    assert main.pids()
    path = pod.cgroup.path.removeprefix(node.cgroup_root).replace(pod.uid, "UID")
    return path, pod.cgroup.weight(), [(each.quota_us(), each.memory_limit_bytes()) for each in (pod.cgroup, main)]


def test_simulated_node_lays_a_pod_out_as_the_kubelet_does(node, sim_node):
    assert layout(sim_node) == layout(node)
