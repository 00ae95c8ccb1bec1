"""The pod-resources proxy, in front of the real kubelet and of a server that misbehaves."""

import contextlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from labkit import plain_pod, wait_until
from labkit.estimator import field, repeated
from pod_resources_client import SERVICE, call, devices

Code = grpc.StatusCode
ALLOCATED = "scheduling.koordinator.sh/device-allocated"
ON = {"gleaner": {"features": {"PodResourcesProxy": True}, "trustAnnotations": True}}
RDMA = "koordinator.sh/rdma"
SHARE = {"koordinator.sh/gpu-core": 100, "koordinator.sh/gpu-memory-ratio": 100}


def refusal(*args, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*args, **options)
    return caught.value.code(), caught.value.details()


def line(agent):
    return next(each for each in json.loads(agent.http("/status")[1])["controls"]
                if each["name"] == "podResourcesProxy")


def start(node, directory, *args):
    agent = node.start_agent(ON, ["--pod-resources-proxy-path", directory, *args])
    wait_until(lambda: line(agent)["state"] == "inForce", "the proxy")
    return agent


def gpu_pod(name, allocated, asks=SHARE, **spec):
    return plain_pod(name, limits=asks, annotations={ALLOCATED: json.dumps(allocated)}, **spec)


def gpu(minor):
    return {"gpu": [{"minor": minor, "id": f"GPU-{minor}", "resources": SHARE}]}


@contextlib.contextmanager
def offering(node, resources):
    """As koord-manager would, for as long as it takes the kubelet to admit a pod."""
    def patch(amounts):
        node.lab.request("PATCH", f"{node.path}/status", {"status": {"capacity": amounts, "allocatable": amounts}},
                         "application/merge-patch+json")

    patch({name: str(amount) for name, amount in resources.items()})
    try:
        yield
    finally:
        patch(dict.fromkeys(resources))


def listed(pod, *containers):
    return field(1, field(1, pod.name) + field(2, pod.namespace) + repeated(3, containers))


@contextlib.contextmanager
def fake_kubelet(node, **methods):
    (node.kubelet_dir / "pod-resources").mkdir(exist_ok=True)
    handlers = {name: grpc.unary_unary_rpc_method_handler(each) for name, each in methods.items()}
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler(SERVICE, handlers)])
    server.add_insecure_port(f"unix:{node.kubelet_dir}/pod-resources/kubelet.sock")
    server.start()
    try:
        yield
    finally:
        server.stop(0).wait()


def test_the_real_kubelets_answers_gain_the_schedulers_devices(node):
    kubelet_dir, ours = node.lab.dir / "var/lib/kubelet", node.lab.dir / "proxy"
    kubelets = kubelet_dir / "pod-resources"
    ours.mkdir(exist_ok=True)
    with offering(node, SHARE):
        pod = node.add_pod(gpu_pod("train", gpu(1)))
    start(node, ours, "--kubelet-dir", kubelet_dir)

    assert listed(pod, field(1, "main")) in call(kubelets, "List")
    assert listed(pod, field(1, "main") + devices("nvidia.com/gpu", "GPU-1")) in call(ours, "List")
    assert call(ours, "GetAllocatableResources") == call(kubelets, "GetAllocatableResources") != b""
    request = field(1, pod.name) + field(2, pod.namespace)
    assert call(ours, "Get", request) == call(kubelets, "Get", request) != b""
    assert refusal(ours, "Get", field(1, "ab%ént")) == refusal(kubelets, "Get", field(1, "ab%ént"))


def test_a_pod_is_listed_only_with_devices_that_it_may_have(sim_node, tmp_path):
    card = {"minor": 0, "id": "0000:3b:00.0", "resources": {RDMA: 100}}
    split = {"minor": 1, "id": "0000:3c:00.0", "resources": {RDMA: 100},
             "extension": {"vfs": [{"busID": "0000:3c:00.2"}]}}
    both = sim_node.add_pod(gpu_pod("both", gpu(0) | {"rdma": [card, split]}, SHARE | {RDMA: 200}))
    others = [sim_node.add_pod(each) for each in (gpu_pod("unasked", gpu(1), {}), gpu_pod("garbled", ["gpu"]))]
    own = field(1, "a") + devices("acme.example/fpga", "7") + field(99, "a field to come")
    rest = b"".join(listed(pod, field(1, "main")) for pod in others)
    agent = start(sim_node, tmp_path)

    with fake_kubelet(sim_node, List=lambda *_: listed(both, own, field(1, "b")) + rest):
        added = devices(RDMA, "0000:3b:00.0", "0000:3c:00.2") + devices("nvidia.com/gpu", "GPU-0")
        assert call(tmp_path, "List") == listed(both, own + added, field(1, "b")) + rest
        agent.configure({"gleaner": {"features": ON["gleaner"]["features"]}})
        wait_until(lambda: call(tmp_path, "List") == listed(both, own, field(1, "b")) + rest, "distrust")


def test_a_kubelet_that_is_down_slow_or_wrong_fails_only_the_call(sim_node, tmp_path):
    agent = start(sim_node, tmp_path)
    assert (tmp_path / "kubelet.sock").stat().st_mode & 0o777 == 0o600
    assert refusal(tmp_path, "List")[0] == Code.UNAVAILABLE
    wait_until(lambda: line(agent)["state"] == "failing", "the trouble in the status")

    asked, may_answer = threading.Event(), threading.Event()

    def slowly(request, _):
        asked.set()
        may_answer.wait(60)
        return request

    with fake_kubelet(sim_node, Get=slowly, List=lambda *_: b"\x0a\x7f",
                      GetAllocatableResources=lambda *_: b"x" * 10**6):
        with ThreadPoolExecutor() as clients:
            answer = clients.submit(call, tmp_path, "Get", b"late")
            assert asked.wait(60)
            assert agent.http("/healthz")[0] == 200
            assert refusal(tmp_path, "List", timeout=0.2)[0] == Code.DEADLINE_EXCEEDED
            may_answer.set()
            assert answer.result() == b"late"
        assert refusal(tmp_path, "List")[0] == Code.INTERNAL
        assert refusal(tmp_path, "Get", b"x" * 5000)[0] == Code.RESOURCE_EXHAUSTED
        assert len(call(tmp_path, "GetAllocatableResources")) == 10**6

        asked.clear()
        may_answer.clear()
        with ThreadPoolExecutor() as clients:
            left_waiting = clients.submit(refusal, tmp_path, "Get")
            assert asked.wait(60)
            agent.stop()
            may_answer.set()
            assert left_waiting.result()[0] == Code.UNAVAILABLE
    assert not (tmp_path / "kubelet.sock").exists()


@pytest.mark.slow
def test_only_a_socket_that_nobody_listens_on_is_replaced(sim_node, tmp_path):
    path = tmp_path / "kubelet.sock"
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(path))
        other.listen()
        agent = sim_node.start_agent(ON, ["--pod-resources-proxy-path", tmp_path])
        wait_until(lambda: "in use" in line(agent)["text"], "the refusal")
    wait_until(lambda: line(agent)["state"] == "inForce", "the proxy")
    path.unlink()
    wait_until(path.exists, "a new socket")
    agent.configure({})
    wait_until(lambda: not path.exists(), "the socket to go")
    agent.stop()

    kubelets = sim_node.kubelet_dir / "pod-resources"
    kubelets.mkdir()
    agent = sim_node.start_agent(ON, ["--pod-resources-proxy-path", kubelets])
    wait_until(lambda: "the kubelet's own" in line(agent)["text"], "the refusal")
    agent.stop()

    agent = sim_node.start_agent(ON, ["--pod-resources-proxy-path", tmp_path, "--dry-run"])
    wait_until(lambda: "would listen" in line(agent)["text"], "the dry run")
    assert not path.exists() and not list(kubelets.iterdir())
