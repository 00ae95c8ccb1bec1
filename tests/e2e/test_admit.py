"""The webhook behind a real API server, scheduler and controllers. The nodes have no kubelet."""

import base64
import collections
import concurrent.futures
import contextlib
import http.client
import http.server
import json
import ssl
import threading

import pytest
import yaml

from e2e.admitting import ASKS, deployment, evict, form_of, job, live_pods, path_of, requests_of, wait_event
from labkit import (BATCH_CPU, BATCH_MEMORY, REPO, ApiError, batch_pod, container, gleaner, holds, node_object,
                    plain_pod, wait_until)
from labkit.webhook import CONFIGURATIONS, LEDGER, OPT_IN, Webhook, make_certificate


@pytest.fixture(scope="module")
def webhook(api_lab):
    with Webhook.up(api_lab) as webhook:
        yield webhook


class Team:
    """A namespace that has opted in, on a cluster with one node."""

    def __init__(self, lab):
        self.lab, self.namespace = lab, lab.new_namespace()
        self.path = f"/api/v1/namespaces/{self.namespace}"
        lab.create(node_object("node", {"cpu": 64, "memory": "64Gi", BATCH_CPU: 1000, BATCH_MEMORY: "8Gi"}))
        lab.patch(self.path, {"metadata": {"labels": OPT_IN}})
        self.until("batch")

    def create(self, obj):
        return self.lab.create(obj, self.namespace)

    def rehearse(self, obj=None):
        obj = obj or plain_pod("rehearsal", requests=ASKS)
        return self.lab.request("POST", self.lab.collection(obj, self.namespace) + "?dryRun=All", obj)

    def until(self, form, pod=None):
        """Until the webhook's watches have caught up, so that such a pod gets this form."""
        return wait_until(lambda: form_of(made := self.rehearse(pod)) == form and made, f"a pod to be {form}")

    def offer(self, mcpu):
        amounts = {BATCH_CPU: str(mcpu)}
        self.lab.patch("/api/v1/nodes/node/status", {"status": {"capacity": amounts, "allocatable": amounts}})

    def choose(self, **choices):
        self.lab.patch(self.path, {"metadata": {"annotations": {
            f"gleaner.dev/{key.replace('_', '-')}": value for key, value in choices.items()}}})

    def policy(self, kind, name="policy", **spec):
        self.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
        if kind == "ResourceQuota":
            wait_until(lambda: self.lab.get(f"{self.path}/resourcequotas/{name}")["status"]["hard"], "its status")

    def pods(self, count, other_than=(), bound=False):
        """Waits for this many pods that are not being deleted."""
        old = {pod["metadata"]["uid"] for pod in other_than}

        def found():
            pods = [pod for pod in live_pods(self.lab, self.namespace)
                    if pod["metadata"]["uid"] not in old and (not bound or "nodeName" in pod["spec"])]
            return len(pods) == count and pods

        return wait_until(found, f"{count} pods", timeout=90)

    def warnings(self, obj):
        return self.lab.run("kubectl", "create", "-n", self.namespace, "--dry-run=server", "-f-",
                            input=json.dumps(obj)).stderr


@pytest.fixture
def team(cluster, webhook):
    return Team(cluster)


def test_a_pod_is_converted_whole_and_can_be_reversed(team):
    sidecar = container("proxy", requests={"cpu": "50m"}, restartPolicy="Always")
    pod = team.create(plain_pod("p", requests=ASKS, limits={"cpu": 1}, annotations={"a/b": "~"},
                                initContainers=[container("fetch", limits={"memory": "1Gi"}), sidecar]))
    assert [requests_of(each) for each in pod["spec"]["initContainers"] + pod["spec"]["containers"]] == [
        {"cpu": 0, "memory": 0} | batch
        for batch in ({BATCH_MEMORY: 1 << 30}, {BATCH_CPU: 50}, {BATCH_CPU: 100, BATCH_MEMORY: 32 << 20})]
    assert (pod["spec"]["priority"], pod["spec"]["preemptionPolicy"]) == (-100, "Never")
    assert pod["status"]["qosClass"] == "BestEffort" and pod["metadata"]["annotations"]["a/b"] == "~"
    team.pods(1, bound=True)
    back = yaml.safe_load(gleaner("convert", "--reverse", "-f", "-", input=json.dumps(pod)).stdout)
    assert back["spec"]["containers"][0]["resources"] == {"requests": ASKS, "limits": {"cpu": "1"}}


def test_nothing_else_of_a_pod_is_lost(team):
    limit = {"resourceFieldRef": {"containerName": "main", "resource": "limits.memory"}}
    pod = plain_pod("p", requests=ASKS, limits=ASKS, automountServiceAccountToken=True, volumes=[
        {"name": "own", "projected": {"sources": [{"downwardAPI": {"items": [{"path": "limit", **limit}]}}]}}])
    pod["spec"]["containers"][0]["env"] = [{"name": "A", "value": "a"}, {"name": "LIMIT", "valueFrom": limit}]
    pod["spec"]["containers"].append(container("second", requests=ASKS, env=[{"name": "B", "value": "b"}]))
    made = team.rehearse(pod)["spec"]
    assert [[each["value"] for each in one["env"]] for one in made["containers"]] == [["a", str(32 << 20)], ["b"]]
    assert all(one["command"] and one["volumeMounts"] for one in made["containers"])
    own, token = (volume["projected"]["sources"] for volume in made["volumes"])
    assert "fieldRef" in own[0]["downwardAPI"]["items"][0] and len(token) == 3


def test_what_is_never_touched(team):
    daemon = plain_pod("p", requests=ASKS)
    daemon["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1", "controller": True}]
    for pod in (daemon, plain_pod("p", requests=ASKS, labels={"gleaner.dev/batch": "false"}),
                plain_pod("p", requests=ASKS, labels={"koordinator.sh/qosClass": "LS"}),
                plain_pod("p", requests=ASKS, priorityClassName="system-cluster-critical")):
        assert form_of(team.rehearse(pod)) == "untouched"
    koordinators = batch_pod("p", labels={"koordinator.sh/qosClass": "BE"})
    made = team.rehearse(koordinators)
    assert made["spec"]["containers"][0]["resources"] == koordinators["spec"]["containers"][0]["resources"]
    assert "annotations" not in made["metadata"]

    def in_namespace(name, **labels):
        return form_of(team.lab.request("POST", f"/api/v1/namespaces/{name}/pods?dryRun=All",
                                        plain_pod("p", requests=ASKS, labels=labels)))

    assert [in_namespace(name, **OPT_IN) for name in ("kube-system", "gleaner-system")] == ["untouched"] * 2
    assert (in_namespace("default"), in_namespace("default", **OPT_IN)) == ("untouched", "batch")


def test_a_workloads_own_label_reaches_its_pods_and_leaves_with_it(team):
    team.lab.patch(team.path, {"metadata": {"labels": {"gleaner.dev/batch": None}}})
    team.until("untouched")
    made = team.create(deployment("web", labels=OPT_IN))
    [first] = team.pods(1)
    team.lab.patch(f"{team.lab.collection(made)}/web", {"metadata": {"labels": {"gleaner.dev/batch": None}}})
    [second] = team.pods(1, other_than=[first])
    assert (form_of(first), form_of(second)) == ("batch", "untouched")

    cron = {"apiVersion": "batch/v1", "kind": "CronJob",
            "metadata": {"name": "c", "labels": OPT_IN, "annotations": {"gleaner.dev/max-wait": "1h"}},
            "spec": {"schedule": "@yearly", "jobTemplate": {"spec": job("j", restart="OnFailure")["spec"]}}}
    team.create(cron)
    team.lab.kubectl("create", "job", "-n", team.namespace, "--from=cronjob/c", "j")
    [pod] = wait_until(lambda: live_pods(team.lab, team.namespace, "job-name=j"), "the Job's pod")
    assert form_of(pod) == "batch" and pod["metadata"]["annotations"]["gleaner.dev/max-wait"] == "1h"

    inner = job("inner")
    inner["spec"]["template"]["metadata"] = {"labels": OPT_IN}
    assert team.rehearse(inner)["spec"]["podFailurePolicy"]["rules"][0]["action"] == "Ignore"
    assert "podFailurePolicy" not in team.rehearse(job("plain"))["spec"]


def test_a_job_that_an_eviction_would_fail_keeps_its_requests(team):
    rule = {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
    team.create(job("strict", podFailurePolicy={"rules": [rule]}))
    [pod] = team.pods(1)
    assert form_of(pod) == "JobUnprotected" and "could fail its Job" in wait_event(team.lab, pod, "JobUnprotected")


def test_slips_are_warned_of_with_or_without_the_label(team):
    team.choose(max_wait="5 minutes")
    wait_until(lambda: 'max-wait: "5 minutes" is ignored' in team.warnings(job("j")), "the namespace's slip")
    assert 'expected "true"' in team.warnings(plain_pod("p", labels={"gleaner.dev/batch": "yes"}))
    for namespace in team.namespace, "default":
        team.namespace = namespace
        assert "millicore" in team.warnings(batch_pod("p", mcpu=2))
        assert "millicore" in team.warnings(job("j", requests={BATCH_CPU: "500m"}))
    assert team.warnings(batch_pod("p", mcpu=2000)) == ""


@contextlib.contextmanager
def later_webhook(team, directory, patch):
    """Another webhook, which the API server calls after ours."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            review["response"] = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch",
                                  "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
            body = json.dumps(review).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(directory / "tls.crt", directory / "tls.key")
    with team.lab.network():
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        team.lab.create({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "mesh"}, "webhooks": [{
                "name": "mesh.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "failurePolicy": "Ignore",
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": team.namespace}},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
                "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}",
                                 "caBundle": base64.b64encode((directory / "tls.crt").read_bytes()).decode()}}]})
        yield
    finally:
        team.lab.delete(f"{CONFIGURATIONS}/mesh")
        server.shutdown()
        server.server_close()


def test_a_sidecar_that_comes_later_is_converted_with_its_defaults_and_counted(team, webhook):
    team.policy("LimitRange", limits=[{"type": "Container", "default": {"cpu": "900m", "memory": "1Gi"},
                                       "defaultRequest": {"cpu": "600m", "memory": "64Mi"}}])
    with later_webhook(team, webhook.dir, [{"op": "add", "path": "/spec/containers/-", "value": container("proxy")}]):
        wait_until(lambda: "cpu" in requests_of(team.rehearse()["spec"]["containers"][1]), "the other webhook")
        first = team.create(plain_pod("first", requests=ASKS))
        second = team.create(plain_pod("second", requests=ASKS))
    assert form_of(first) == "batch"
    assert requests_of(first["spec"]["containers"][1]) == {BATCH_CPU: 600, BATCH_MEMORY: 64 << 20, "cpu": 0,
                                                           "memory": 0}
    # It fitted until the sidecar came.
    assert form_of(second) == "NoIdleRoom" and (second["spec"]["priority"], second["status"]["qosClass"]) == (
        0, "Burstable")
    assert [each["resources"]["requests"]["cpu"] for each in second["spec"]["containers"]] == ["100m", "600m"]


def test_a_pod_behind_kueues_gate_keeps_the_requests_that_its_queue_covers(team, webhook):
    gate = [{"op": "add", "path": "/spec/schedulingGates", "value": [{"name": "kueue.x-k8s.io/admission"}]}]
    with later_webhook(team, webhook.dir, gate):
        assert team.until("IdleRoomUnknown")["spec"]["containers"][0]["resources"] == {"requests": ASKS}
    assert team.rehearse(job("j"))["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] == ASKS


def test_a_burst_of_bare_pods_takes_no_more_than_the_room_and_all_are_scheduled(team):
    with concurrent.futures.ThreadPoolExecutor(30) as pool:
        pods = list(pool.map(lambda i: team.create(plain_pod(f"p{i}", requests=ASKS)), range(30)))
    assert collections.Counter(map(form_of, pods)) == {"batch": 10, "NoIdleRoom": 20}
    team.pods(30, bound=True)
    assert "100m of idle CPU" in wait_event(team.lab, next(pod for pod in pods if form_of(pod) != "batch"),
                                            "NoIdleRoom")


def test_a_template_that_was_converted_offline_falls_back_too(team):
    converted = yaml.safe_load(gleaner("convert", "-f", "-", input=json.dumps(job("j", parallelism=2))).stdout)
    team.offer(100)
    team.until("NoIdleRoom", plain_pod("p", requests=ASKS | {"cpu": "200m"}))
    team.create(converted)
    assert sorted(map(form_of, team.pods(2, bound=True))) == ["NoIdleRoom", "batch"]


def test_a_pod_that_waits_too_long_is_replaced_once_and_a_bare_one_is_kept(team, webhook):
    other = webhook.start()
    team.offer(0)
    team.choose(fallback="never", max_wait="1s")
    wait_until(lambda: "gleaner.dev/had-room" not in team.until("batch")["metadata"]["annotations"], "the choice")
    bare = team.create(plain_pod("bare", requests=ASKS))
    team.create(deployment("web"))
    waiting = team.pods(2)
    wait_until(lambda: other.metrics().value("gleaner_admit_waiting_pods") == 2, "both to be unschedulable")
    holds(lambda: team.pods(2) and not team.lab.get(LEDGER).get("data"), "nothing falls back under never", 3)

    team.choose(fallback="after-wait")
    [second] = team.pods(1, other_than=waiting, bound=True)
    assert form_of(second) == "WaitedTooLong"
    assert "evicting it" in wait_event(team.lab, next(pod for pod in waiting if pod["metadata"]["name"] != "bare"),
                                       "FallingBack")
    assert "nothing would replace it" in wait_event(team.lab, bare, "CannotFallBack")
    assert sum(each.metrics().value("gleaner_admit_api_failures_total") for each in (webhook.replica, other)) == 0
    other.kill()

    # The room that comes goes to the pod that waited, and the one that fell back stays.
    team.offer(100)
    assert {pod["metadata"]["uid"] for pod in team.pods(2, bound=True)} == {
        bare["metadata"]["uid"], second["metadata"]["uid"]}


def test_a_job_without_retries_survives_the_replacement_of_a_waiting_pod(team):
    team.offer(0)
    patient = job("patient")
    patient["metadata"]["annotations"] = {"gleaner.dev/fallback": "after-wait", "gleaner.dev/max-wait": "1s"}
    path = f"{team.lab.collection(team.create(patient))}/patient"
    [first] = team.pods(1)
    wait_until(lambda: team.lab.get(path_of(first))["metadata"]["deletionTimestamp"], "its eviction")
    # The pod garbage collector would do this, but only looks every 20 s.
    team.lab.patch(f"{path_of(first)}/status", {"status": {"phase": "Failed"}})
    [second] = team.pods(1, other_than=[first], bound=True)
    assert (form_of(first), form_of(second)) == ("batch", "WaitedTooLong")
    assert "failed" not in team.lab.get(path)["status"]


def test_evictions_count_for_each_pod_and_outlast_a_restart(team, webhook):
    team.create(deployment("web", 2, annotations={"gleaner.dev/max-evictions": "1"}))
    first, second = team.pods(2, bound=True)
    evict(team.lab, first)
    [third] = team.pods(1, other_than=[first, second], bound=True)
    assert form_of(third) == "batch"
    wait_until(lambda: any(first["metadata"]["uid"] in key for key in team.lab.get(LEDGER)["data"]), "the ledger")
    team.lab.delete(path_of(first))

    webhook.replica.kill()
    assert form_of(team.rehearse()) == "untouched"
    webhook.route_to(webhook.start())
    evict(team.lab, second)
    [fourth] = team.pods(1, other_than=[first, second, third], bound=True)
    # The controller may hear of the eviction before the webhook does, so this pod can go either way.
    wait_until(lambda: any(second["metadata"]["uid"] in key for key in team.lab.get(LEDGER)["data"]), "the ledger")
    team.lab.delete(path_of(fourth))
    [fifth] = team.pods(1, other_than=[first, second, third, fourth], bound=True)
    assert form_of(fifth) == "EvictedTooOften"


def test_batch_pods_pass_a_quota_and_a_limit_range_and_wait_where_ordinary_ones_would_not(team):
    team.policy("ResourceQuota", hard={"requests.cpu": "0", "limits.memory": "0"})
    team.policy("LimitRange", limits=[{"type": "Container", "max": {"cpu": "2", "memory": "1Gi"}}])
    wait_until(lambda: "kubernetes.io/limit-ranger" in team.rehearse()["metadata"]["annotations"], "the range")
    assert form_of(team.create(plain_pod("converted", requests=ASKS))) == "batch"
    assert form_of(team.create(batch_pod("by-hand"))) == "batch"
    with pytest.raises(ApiError, match="exceeded quota"):
        team.create(plain_pod("ordinary", requests=ASKS, labels={"gleaner.dev/batch": "false"}))
    assert form_of(team.create(plain_pod("too-big", requests=ASKS | {"cpu": 2}))) == "batch"


@pytest.mark.parametrize("kind, spec, cause", [
    ("LimitRange", {"limits": [{"type": "Container", "min": {"cpu": "10m"}}]}, "LimitRange policy: container main"),
    ("LimitRange", {"limits": [{"type": "Pod", "maxLimitRequestRatio": {"memory": "2"}}]}, "ratio"),
    ("ResourceQuota", {"hard": {"pods": "0"}, "scopes": ["BestEffort"]}, "ResourceQuota policy has too little pods"),
])
def test_a_pod_that_would_be_refused_as_batch_work_is_left_with_an_event(team, kind, spec, cause):
    team.policy(kind, **spec)
    team.until("BatchPodRefused", plain_pod("p", requests=ASKS, limits=ASKS))
    assert cause in wait_event(team.lab, team.create(plain_pod("p", requests=ASKS, limits=ASKS)), "BatchPodRefused")


def test_the_examples_quota_caps_the_namespace(team):
    _, quota = yaml.safe_load_all((REPO / "examples/opted-in-namespace.yaml").read_text())
    team.offer(64000)
    team.policy("ResourceQuota", **quota["spec"])
    wait_until(lambda: "allows 20000m" in team.warnings(batch_pod("by-hand", mcpu=21000)), "the cap")
    team.until("batch", plain_pod("p", requests=ASKS | {"cpu": 8}))
    pods = [team.create(plain_pod(f"p{i}", requests=ASKS | {"cpu": 8})) for i in range(3)]
    assert list(map(form_of, pods)) == ["batch", "batch", "BatchQuotaExceeded"]
    assert "holds 16000m" in wait_event(team.lab, pods[2], "BatchQuotaExceeded")
    team.lab.delete(path_of(pods[0]))
    team.until("batch", plain_pod("p", requests=ASKS | {"cpu": 8}))


def connect(webhook, certificate):
    link = http.client.HTTPSConnection(webhook.replica.address, timeout=30,
                                       context=ssl.create_default_context(cafile=certificate))
    with webhook.lab.network():
        link.connect()
    return contextlib.closing(link)


def test_malformed_huge_and_slow_requests_are_answered_and_hold_nobody_up(team, webhook):
    def post(body, **headers):
        with connect(webhook, webhook.dir / "tls.crt") as link:
            link.request("POST", "/mutate/namespace", body, headers)
            reply = link.getresponse()
            return reply.status, reply.read()

    with connect(webhook, webhook.dir / "tls.crt") as slow:
        slow.sock.sendall(b"POST /mutate/namespace HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")
        assert form_of(team.rehearse()) == "batch"
        assert [post(body)[0] for body in (b"", b"{", b"[]", b"\xff", b"[" * 100000)] == [400] * 5
        assert post(b"", **{"Content-Length": str(1 << 30)})[0] == 413
        for spec in ({}, {"containers": 1}, {"containers": [{"resources": {"requests": {"cpu": "lots"}}}]}):
            status, body = post(json.dumps({"apiVersion": "admission.k8s.io/v1", "request": {
                "uid": "1", "operation": "CREATE", "kind": {"kind": "Pod"}, "namespace": team.namespace,
                "object": {"kind": "Pod", "spec": spec}}}))
            answer = json.loads(body)["response"]
            assert (status, answer["allowed"], answer["uid"], "patch" in answer) == (200, True, "1", False)
        assert slow.sock.recv(1) == b""
    huge = plain_pod("huge", command=["x" * 100000] * 12, requests=ASKS)
    assert form_of(team.rehearse(huge)) == "untouched"


def test_with_a_client_ca_strangers_get_no_answer(webhook):
    files = webhook.dir / "tls.crt", webhook.dir / "tls.key"
    guarded, tls = webhook.start(f"--client-ca-file={files[0]}"), ssl.create_default_context(cafile=files[0])

    def status():
        link = http.client.HTTPSConnection(guarded.address, context=tls)
        with webhook.lab.network(), contextlib.closing(link):
            link.request("POST", "/warn", "{}")
            return link.getresponse().status

    with pytest.raises(OSError):
        status()
    tls.load_cert_chain(*files)
    assert status() == 400


def test_a_renewed_certificate_is_served_and_half_of_one_is_not(webhook, tmp_path):
    def expiry():
        return webhook.replica.metrics().value("gleaner_admit_certificate_expiry_timestamp_seconds")

    before, old = expiry(), tmp_path / "old.crt"
    make_certificate(tmp_path, days=90)
    (webhook.dir / "tls.crt").rename(old)
    (tmp_path / "tls.crt").rename(webhook.dir / "tls.crt")
    with connect(webhook, old):
        assert expiry() == before and "keeping the previous HTTPS certificates" in webhook.replica.log()
    (tmp_path / "tls.key").rename(webhook.dir / "tls.key")
    with connect(webhook, webhook.dir / "tls.crt"):
        assert expiry() >= before + 60 * 86400
    webhook.route_to(webhook.replica)
