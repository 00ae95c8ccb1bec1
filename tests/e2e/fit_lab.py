"""The differential test's cluster: a control plane that does no more than scheduling needs, and a quick client."""

import base64
import contextlib
import http.client
import json
import select
import socket
import ssl
import subprocess
import threading

from labkit import ApiError, Lab, node_object, wait_until

# What a snapshot holds, and what is wiped between batches. Owners stand before what controllers make for them.
COLLECTIONS = {
    "v1": ["pods", "nodes", "resourcequotas", "limitranges", "persistentvolumeclaims", "persistentvolumes",
           "namespaces"],
    "node.k8s.io/v1": ["runtimeclasses"],
    "scheduling.k8s.io/v1": ["priorityclasses"],
    "policy/v1": ["poddisruptionbudgets"],
    "storage.k8s.io/v1": ["storageclasses", "csinodes", "csidrivers", "csistoragecapacities", "volumeattachments"],
    "resource.k8s.io/v1": ["resourceclaims", "resourceclaimtemplates", "deviceclasses", "resourceslices"],
    "resource.k8s.io/v1alpha3": ["devicetaintrules"]}
ETCD_PREFIXES = {"nodes": "minions/", "namespaces": "namespaces/fit-", "priorityclasses": None}
PATIENCE_S = 300


class Api:
    """Keeps a connection for each thread: the scenarios make thousands of calls."""

    def __init__(self, lab):
        self.lab = lab
        self.local = threading.local()
        self.tls = ssl.create_default_context(cafile=lab.dir / "pki/ca.crt")
        self.tls.load_cert_chain(lab.dir / "pki/admin.crt", lab.dir / "pki/admin.key")

    def connect(self):
        link = http.client.HTTPSConnection(self.lab.address, context=self.tls, timeout=PATIENCE_S)
        with self.lab.network():
            link.connect()
        return link

    def call(self, method, path, body=None):
        # An idle connection is readable only once the server has closed it.
        if not hasattr(self.local, "link") or select.select([self.local.link.sock], [], [], 0)[0]:
            self.local.link = self.connect()
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        self.local.link.request(method, path, None if body is None else json.dumps(body).encode(),
                                {"Content-Type": kind})
        reply = self.local.link.getresponse()
        text = reply.read().decode()
        if reply.status >= 300:
            raise ApiError(reply.status, text)
        return json.loads(text)

    def path(self, obj):
        return f"{self.lab.collection(obj)}/{obj['metadata']['name']}"

    def get(self, obj):
        return self.call("GET", self.path(obj))

    def set_status(self, obj, status):
        return self.call("PATCH", f"{self.path(obj)}/status", {"status": status})

    def create(self, obj):
        """Returns the object as it is stored. The API server drops a new object's status, so that follows."""
        made = self.call("POST", self.lab.collection(obj), obj)
        return self.set_status(made, obj["status"]) if obj.get("status") and obj["kind"] != "Node" else made

    def wait(self, obj, condition, what):
        """The first true value of condition(the object as it is stored)."""
        return wait_until(lambda: condition(self.get(obj)), what, timeout=PATIENCE_S)

    @contextlib.contextmanager
    def watch(self, collection):
        """Gives an iterator of (type, object), which starts with the objects that are there. Leaving the with block
        ends it, in whichever thread it is read."""
        def events():
            with contextlib.suppress(http.client.IncompleteRead, ssl.SSLEOFError):
                while (line := reply.readline()).endswith(b"\n"):
                    event = json.loads(line)
                    yield event["type"], event["object"]

        link = self.connect()
        link.request("GET", f"{collection}?watch=1&resourceVersion=0")
        reply = link.getresponse()
        assert reply.status == 200, reply.read()
        try:
            yield events()
        finally:
            socket.socket.shutdown(link.sock, socket.SHUT_RDWR)

    @contextlib.contextmanager
    def controller(self, collection, react):
        """Calls react(type, object) for each event, in a thread, for the length of a with block."""
        def work():
            try:
                for event in events:
                    react(*event)
            except Exception as error:
                errors.append(error)

        errors, thread = [], threading.Thread(target=work, daemon=True)
        try:
            with self.watch(collection) as events:
                thread.start()
                yield
        finally:
            if thread.ident:
                thread.join()
            if errors:
                raise errors[0]

    @contextlib.contextmanager
    def scheduler(self, gates):
        """kube-scheduler with the default plugins and these feature gates, without its limit of 50 calls a second."""
        command = self.lab.command(
            "env", "GOGC=400", "kube-scheduler", f"--kubeconfig={self.lab.dir}/pki/scheduler.conf", "--secure-port=0",
            "--leader-elect=false", "--kube-api-qps=5000", "--kube-api-burst=5000",
            # With preemption in the background, a scenario now and then waited five minutes for a verdict.
            "--feature-gates=" + ",".join(["SchedulerAsyncPreemption=false", *(f"{gate}=true" for gate in gates)]))
        with open(self.lab.dir / "log/scheduler.log", "a") as log, subprocess.Popen(command, stderr=log) as process:
            try:
                yield
            finally:
                process.terminate()

    def catch_up(self, name, **spec):
        """Makes a node, and a pod with these further fields, and waits until the scheduler has bound it. A watch keeps
        its order, so the scheduler has then seen all earlier objects of each kind that the pod needed."""
        self.create(node_object(name, {}))
        pod = self.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {
            "containers": [{"name": "main", "image": "example.invalid/app"}],
            "nodeSelector": {"kubernetes.io/hostname": name}, **spec}})
        self.wait(pod, lambda now: now["spec"].get("nodeName"), "the scheduler")

    def snapshot(self):
        items = []
        for version, plurals in COLLECTIONS.items():
            for plural in plurals:
                found = self.lab.get(f"/{'api' if version == 'v1' else 'apis'}/{version}/{plural}") or {"items": []}
                items += [{"apiVersion": version, "kind": found["kind"].removesuffix("List")} | item
                          for item in found["items"]]
        return {"apiVersion": "v1", "kind": "List", "items": items}

    def wipe(self):
        """Deletes the scenarios' objects in the lab's etcd: one call a kind, and no finalizer holds anything up."""
        with self.lab.network(), contextlib.closing(http.client.HTTPConnection("127.0.0.1:2379", timeout=60)) as etcd:
            for plural in (plural for plurals in COLLECTIONS.values() for plural in plurals):
                if prefix := ETCD_PREFIXES.get(plural, f"{plural}/"):
                    first = f"/registry/{prefix}".encode()
                    etcd.request("POST", "/v3/kv/deleterange", json.dumps({
                        "key": base64.b64encode(first).decode(),
                        "range_end": base64.b64encode(first + b"\xff").decode()}))
                    reply = etcd.getresponse()
                    text = reply.read()
                    assert reply.status == 200, text


@contextlib.contextmanager
def scheduling_lab(gates=(), apis=(), controllers=()):
    """Gives an Api. No scheduler runs until Api.scheduler() starts one, and it may write no Events."""
    settings = {"KUBELAB_CONTROLLERS": ",".join({"resourcequota-controller", *controllers}), "KUBELAB_GOGC": "400",
                "KUBELAB_APISERVER": "--enable-priority-and-fairness=false --disable-admission-plugins=ServiceAccount"}
    with Lab.up(gates=gates, apis=apis, settings=settings) as lab, lab.outage("scheduler"):
        role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:kube-scheduler"
        lab.patch(role, {"rules": [rule for rule in lab.get(role)["rules"] if "events" not in rule["resources"]]})
        yield Api(lab)
