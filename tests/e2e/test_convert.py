"""`gleaner convert` on files as people keep them, and its output on a real API server and kubelet."""

import json
import os
import random
import re
import shutil
import textwrap
from pathlib import Path

import pytest
import yaml

from labkit import BATCH_CPU, BATCH_MEMORY, REPO, ApiError, container, gleaner, plain_pod, wait_until

JOB = """\
# Nightly, from Zoë.
apiVersion: batch/v1
kind: Job
metadata:
  name: etl
  labels: &labels
    app: etl
    shard: "010"
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: *labels
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: etl:1.10
          resources:
            requests:
              cpu: 500m # measured
              memory: 1e9
            limits: {cpu: "2", memory: 1Gi}
"""
CONVERTED = """\
# Nightly, from Zoë.
apiVersion: batch/v1
kind: Job
metadata:
  name: etl
  labels: &labels
    app: etl
    shard: "010"
  annotations:
    gleaner.dev/original-job: '{"version":1}'
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        <<: *labels
        koordinator.sh/qosClass: BE
      annotations:
        gleaner.dev/original: '{"version":1,"containers":{"main":{"requests":{"cpu":"500m","memory":1000000000},\
"limits":{"cpu":"2","memory":"1Gi"}}}}'
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: etl:1.10
          resources:
            requests:
              kubernetes.io/batch-cpu: '500' # measured
              kubernetes.io/batch-memory: 1e9
            limits: {kubernetes.io/batch-cpu: "2000", kubernetes.io/batch-memory: 1Gi}
      priorityClassName: gleaner-batch
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
"""
OTHER = "apiVersion: example.com/v1\nkind: Widget\nspec: {a: 010, b: yes, c: 1e3, d: 123456789012345678901234567890}\n"
PRIORITY_CLASS = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": -100,
                  "metadata": {"name": "convert-test"}, "preemptionPolicy": "Never"}
# Above 100, so that there is an offer on a busy machine too.
ROOMY = {"colocation": {"cpuReclaimThresholdPercent": 400, "memoryReclaimThresholdPercent": 100},
         "gleaner": {"features": {"BECPUSuppress": False}}}


def convert(text, *flags, **options):
    return gleaner("convert", "-f", "-", *flags, input=text, **options)


def for_lab(obj, *flags):
    return json.loads(convert(json.dumps(obj), "--priority-class", "convert-test", *flags).stdout)


def job_of(pod, **spec):
    template = {"spec": pod["spec"] | {"restartPolicy": pod["spec"].get("restartPolicy", "Never")}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": pod["metadata"]["name"]},
            "spec": {"template": template, **spec}}


def random_workload(rng, name):
    """One that the API server accepts."""
    def some(**fields):
        return dict(rng.sample(sorted(fields.items()), rng.randint(0, len(fields))))

    def reference(**more):
        resource = rng.choice(["requests", "limits"]) + rng.choice([".cpu", ".memory"])
        return {"resourceFieldRef": {"resource": resource, **more,
                                     **some(divisor="1m" if "cpu" in resource else "1Mi")}}

    def random_container(name, **more):
        return {"name": name, "image": "busybox", **more, **some(
            resources=some(requests=some(cpu=rng.choice(["250m", 0.1, 1, "1"]), memory=rng.choice(["64Mi", 10**8])),
                           limits=some(cpu=rng.choice(["1500m", 2, "2.5"]), memory=rng.choice(["1Gi", "1G"]))),
            env=[{"name": "A", "value": rng.choice(["010", "yes", "", "é"])}, {"name": "B", "valueFrom": reference()}],
            resizePolicy=[{"resourceName": "cpu", "restartPolicy": "NotRequired"}], args=["-c", "echo 1\necho 2\n"])}

    files = {"downwardAPI": {"items": [{"path": "p", **reference(containerName="a")}]}}
    spec = {"containers": [random_container(each) for each in "ab"[:rng.randint(1, 2)]], **some(
        initContainers=[random_container("i", **some(restartPolicy="Always"))],
        volumes=[{"name": "v", **rng.choice([files, {"projected": {"sources": [files]}}])}])}
    if rng.random() < 0.3 and len(spec["containers"]) == 1 and "initContainers" not in spec:
        spec["resources"] = {"limits": {"cpu": 4, "memory": "4Gi"}, **some(requests={"cpu": 3, "memory": "2Gi"})}
    template = {"metadata": {"labels": {"app": name}, **some(annotations={"note": "1.0"})}, "spec": spec}
    top = {"metadata": {"name": name}}
    kind = rng.choice(["Pod", "Deployment", "Job", "CronJob"])
    if kind == "Pod":
        return {"apiVersion": "v1", "kind": kind, **top, "spec": spec}
    if kind == "Deployment":
        return {"apiVersion": "apps/v1", "kind": kind, **top,
                "spec": {"selector": {"matchLabels": template["metadata"]["labels"]}, "template": template}}
    spec["restartPolicy"] = rng.choice(["Never", "OnFailure"])
    rules = [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [1]}}]
    job = {"template": template, **(some(podFailurePolicy={"rules": rules}) if spec["restartPolicy"] == "Never" else
                                    some(podReplacementPolicy="TerminatingOrFailed"))}
    return {"apiVersion": "batch/v1", "kind": kind, **top,
            "spec": job if kind == "Job" else {"schedule": "0 1 * * *", "jobTemplate": {"spec": job}}}


def test_only_what_changes_is_rewritten():
    done = convert(f"{OTHER}---\n{JOB}")
    assert done.stdout == f"{OTHER}---\n{CONVERTED}"
    assert done.stderr == "gleaner: 1 converted, 0 converted before, 0 left alone\n"
    again = convert(CONVERTED)
    assert (again.stdout, again.stderr) == (CONVERTED, "gleaner: 0 converted, 1 converted before, 0 left alone\n")
    assert convert(CONVERTED, "--reverse").stdout == JOB


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text, lambda text: text.rstrip(),
    lambda text: text.replace("\n", "\r"), lambda text: f"---\n{text}...\n",
    lambda text: textwrap.indent(text, "  "),
    lambda text: "kind: List\nitems:\n  -\n" + textwrap.indent(text, "    "),
], ids=["crlf", "bom", "no-last-newline", "cr", "markers", "indented", "list"])
def test_a_file_keeps_the_way_it_was_saved(tmp_path, save):
    path = tmp_path / "job.yaml"
    path.write_bytes(save(JOB).encode())
    gleaner("convert", "-f", path, "--in-place")
    assert path.read_bytes().decode() == save(CONVERTED)
    gleaner("convert", "-f", path, "--in-place", "--reverse")
    assert path.read_bytes().decode() == save(JOB)


def test_utf_16_is_read(tmp_path):
    (tmp_path / "job.yaml").write_text(JOB, encoding="utf-16")
    assert gleaner("convert", "-f", tmp_path / "job.yaml").stdout == CONVERTED


def test_the_items_of_a_typed_list_need_no_kind():
    item = {"spec": job_of(plain_pod("a", requests={"cpu": 1}))["spec"]}
    [found] = json.loads(convert(json.dumps({"kind": "JobList", "items": [item]})).stdout)["items"]
    assert "kind" not in found and "podFailurePolicy" in found["spec"]


@pytest.mark.parametrize("write", [
    lambda objects: yaml.safe_dump_all(objects, sort_keys=False, allow_unicode=True),
    lambda objects: yaml.safe_dump_all(objects, sort_keys=True, indent=4),
    lambda objects: json.dumps({"kind": "List", "items": objects}, indent=2),
    lambda objects: json.dumps(objects, separators=(",", ":")),
], ids=["yaml", "yaml-sorted", "json", "json-compact"])
def test_the_reverse_gives_the_text_back(write):
    objects = [random_workload(random.Random(seed), f"w{seed}") for seed in range(80)]
    done = convert(write(objects))
    assert done.stderr.endswith("gleaner: 80 converted, 0 converted before, 0 left alone\n")
    assert convert(done.stdout).stdout == done.stdout
    assert convert(done.stdout, "--reverse").stdout.splitlines() == write(objects).splitlines()


@pytest.mark.parametrize("flow", [False, None, True], ids=["block", "mixed", "flow"])
def test_anchors_make_no_difference_to_the_result(flow):
    def shared(value):
        """Most equal parts become one object, which PyYAML then writes as an anchor and its aliases."""
        if isinstance(value, dict):
            value = {key: shared(each) for key, each in value.items()}
        elif isinstance(value, list):
            value = [shared(each) for each in value]
        return seen.setdefault(json.dumps(value), value) if rng.random() < 0.8 else value

    rng, seen = random.Random(1), {}
    objects = [shared(random_workload(rng, "w")) for _ in range(40)]
    text = yaml.safe_dump(objects, default_flow_style=flow, sort_keys=False, width=60)
    converted = convert(text).stdout
    assert text.count("*id") > 40 and yaml.safe_load(converted) == json.loads(convert(json.dumps(objects)).stdout)
    assert yaml.safe_load(convert(converted, "--reverse").stdout) == objects


def test_directories_are_converted_whole_or_not_at_all(tmp_path):
    files = {"a.yaml": JOB.rstrip(), "b.json": json.dumps(yaml.safe_load(JOB)), "values.yml": "replicas: 1\n",
             "notes.txt": JOB, "deep/c.yaml": JOB, ".git/d.yaml": JOB}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "a.yaml").chmod(0o640)

    def changed():
        return [name for name, text in files.items() if (tmp_path / name).read_text() != text]

    printed = list(yaml.safe_load_all(gleaner("convert", "-f", tmp_path).stdout))
    assert ["podFailurePolicy" in each.get("spec", "") for each in printed] == [True, True, False]

    (tmp_path / "z.yaml").write_text(JOB.replace("1Gi", "1GB"))
    failed = gleaner("convert", "-R", "-f", tmp_path, "--in-place", status=2)
    assert failed.stderr == (f'gleaner: {tmp_path}/z.yaml:2: Job etl: container main: resources.limits.memory: "1GB" '
                             "is not an amount such as 512Mi or 2G\n")
    assert not changed()

    (tmp_path / "z.yaml").unlink()
    (tmp_path / "z.yaml").symlink_to("deep/c.yaml")
    assert not gleaner("convert", "-R", "-f", tmp_path, "--in-place").stdout
    assert changed() == ["a.yaml", "b.json", "deep/c.yaml"]
    assert (tmp_path / "z.yaml").is_symlink() and (tmp_path / "a.yaml").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("text, flags, cause", [
    ("", [], "found no Kubernetes object"),
    (JOB.replace("etl:1.10", "{{ .Values.image }}"), [], "stdin:18: a key must be a string"),
    (JOB.replace("kind: Job", "kind: job"), [], 'stdin:2: job etl: batch/v1 has no kind "job"'),
    (JOB, ["--in-place"], "--in-place needs files"),
    (JOB, ["--priority-class", "Low Priority"], "not the name of a PriorityClass"),
    (CONVERTED.replace('"version":1,', '"version":7,'), ["--reverse"], "version 7, which needs a later gleaner"),
], ids=["empty", "template", "kind", "in-place", "class", "version"])
def test_bad_input_prints_nothing_but_its_cause(text, flags, cause):
    done = convert(text, *flags, status=2)
    assert not done.stdout and cause in done.stderr


def test_convert_and_fit_warn_of_cores_in_batch_cpu():
    text = JOB.replace("cpu: 500m", f"{BATCH_CPU}: 500m").replace('cpu: "2"', f"{BATCH_CPU}: 2")
    start = f"gleaner: stdin:2: Job etl: warning: container main: {BATCH_CPU}:"
    warnings = [f"{start} 500m means 1 millicore; for what cpu: 500m means, write 500",
                f"{start} 2 means 2 millicores; for what cpu: 2 means, write 2000"]
    done = convert(text)
    assert done.stdout == text and done.stderr.splitlines()[:2] == warnings
    assert "Job etl: left alone: it already has batch" in done.stderr
    snapshot = f"c={REPO}/tests/fit-cases/batch-resources/cluster.json"
    fit = gleaner("fit", "-f", "-", "--snapshot", snapshot, input=text, status=None)
    assert fit.stderr.splitlines()[:2] == warnings and "Job default/etl" in fit.stdout


def dry_run(lab, obj, namespace):
    return lab.request("POST", lab.collection(obj, namespace) + "?dryRun=All&fieldValidation=Strict", obj)


def refusal(lab, obj, namespace):
    with pytest.raises(ApiError) as refused:
        dry_run(lab, obj, namespace)
    return str(refused.value)


def test_the_api_server_takes_what_is_converted(cluster, tmp_path):
    cluster.apply(PRIORITY_CLASS)
    namespace = cluster.new_namespace()
    objects = [random_workload(random.Random(seed), f"w{seed}") for seed in range(50)]
    for original, converted in zip(objects, for_lab(objects), strict=True):
        dry_run(cluster, original, namespace)
        stored = dry_run(cluster, converted, namespace)
        if stored["kind"] == "Pod":
            assert (stored["status"]["qosClass"], stored["spec"]["priority"]) == ("BestEffort", -100)

    # What the server has respelled and filled in reverses to what it would have made of the original.
    pods = [each for each in objects if each["kind"] == "Pod" and "resources" not in each["spec"]]
    stored = [dry_run(cluster, each, namespace) for each in for_lab(pods)]
    for original, restored in zip(pods, json.loads(convert(json.dumps(stored), "--reverse").stdout), strict=True):
        specs = [json.dumps(dry_run(cluster, each, namespace)["spec"]) for each in (original, restored)]
        assert len({re.sub(r"kube-api-access-\w+", "", each) for each in specs}) == 1

    # kubectl reads the anchors and the stream of several files as we do.
    (tmp_path / "a.json").write_text(json.dumps(objects[0], indent="\t"))
    (tmp_path / "b.yaml").write_text(JOB)
    stream = gleaner("convert", "-f", tmp_path, "--priority-class", "convert-test").stdout
    names = cluster.kubectl("apply", "-n", namespace, "--dry-run=server", "-f", "-", "-o",
                            "jsonpath={.items[1].spec.template.metadata.labels}", input=stream)
    assert {"shard": "010", "koordinator.sh/qosClass": "BE"}.items() <= json.loads(names).items()


def test_for_quota_gets_past_a_quota_on_cpu_and_stays_best_effort(cluster):
    cluster.apply(PRIORITY_CLASS)
    namespace = cluster.new_namespace()
    cluster.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"},
                    "spec": {"hard": {"requests.cpu": "100m", "limits.memory": "1Mi"}}}, namespace)
    wait_until(lambda: cluster.get(f"/api/v1/namespaces/{namespace}/resourcequotas/q")["status"].get("used"))
    pod = plain_pod("a", requests={"cpu": 1}, limits={"memory": "1Gi"})
    assert "must specify" in refusal(cluster, for_lab(pod), namespace)
    limits = {"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}, "max": {"cpu": "2"}}
    cluster.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": {"limits": [limits]}},
                   namespace)
    wait_until(lambda: "exceeded quota" in refusal(cluster, for_lab(pod), namespace), "the LimitRange's defaults")
    assert dry_run(cluster, for_lab(pod, "--for-quota"), namespace)["status"]["qosClass"] == "BestEffort"


def test_a_converted_job_outlives_evictions_that_fail_the_original(node):
    lab, jobs = node.lab, f"/apis/batch/v1/namespaces/{node.namespace}/jobs"
    pods = f"/api/v1/namespaces/{node.namespace}/pods"
    lab.apply(PRIORITY_CLASS)
    node.start_agent(ROOMY)
    wait = ["sh", "-c", 'trap "exit 143" TERM; until [ -e /gate/open ]; do sleep 0.1; done']
    main = container("main", wait, {"cpu": "50m"}, volumeMounts=[{"name": "gate", "mountPath": "/gate"}])
    pod = plain_pod("kept", volumes=[{"name": "gate", "hostPath": {"path": str(node.dir)}}], containers=[main])
    fatal = {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}]}
    job = job_of(pod, backoffLimit=0, podFailurePolicy=fatal)
    lab.create(for_lab(job), node.namespace)
    lab.create(job_of(pod, backoffLimit=0) | {"metadata": {"name": "lost"}}, node.namespace)

    def evict(name):
        [running] = wait_until(lambda: [
            each for each in lab.items(pods, labelSelector=f"job-name={name}", fieldSelector="status.phase=Running")
            if "deletionTimestamp" not in each["metadata"]], f"a pod of {name}", timeout=120, interval=0.2)
        victim = {"name": running["metadata"]["name"]}
        lab.request("POST", f"{pods}/{victim['name']}/eviction",
                    {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": victim})
        wait_until(lambda: not lab.get(f"{pods}/{victim['name']}"), "it to go")
        return running["status"]["qosClass"]

    def outcome(name):
        return wait_until(lambda: {each["type"] for each in lab.get(f"{jobs}/{name}")["status"].get("conditions", [])}
                          & {"Complete", "Failed"}, f"Job {name} to end", timeout=180, interval=0.2)

    assert evict("lost") == "Burstable"
    # The Job controller waits 10 s before it replaces a pod, and twice as long each further time.
    for _ in range(int(os.environ.get("GLEANER_TEST_EVICTIONS", 1))):
        assert evict("kept") == "BestEffort"
    (node.dir / "open").touch()
    assert (outcome("lost"), outcome("kept")) == ({"Failed"}, {"Complete"})


def output_of(node, manifests):
    """Runs the pods to their end, and returns what each wrote as its termination message."""
    pods = [node.create_pod(each) for each in manifests]
    return [wait_until(lambda: pod.get()["status"]["containerStatuses"][0]["state"]["terminated"]["message"],
                       f"pod {pod.name} to end", timeout=120, interval=0.2) for pod in pods]


def test_the_downward_api_says_what_it_said_before(node):
    node.lab.apply(PRIORITY_CLASS)
    node.start_agent(ROOMY)
    asked = [("limits.cpu", "1"), ("limits.cpu", "1m"), ("requests.cpu", "1m"), ("limits.memory", "1Mi"),
             ("requests.memory", "1")]
    references = [{"resourceFieldRef": {"resource": resource, "divisor": divisor, "containerName": "main"}}
                  for resource, divisor in asked]
    files = {"downwardAPI": {"items": [{"path": str(i), **each} for i, each in enumerate(references)]}}
    script = "echo $V0 $V1 $V2 $V3 $V4 $(for f in /a/* /b/*; do cat $f; echo; done) >/dev/termination-log"

    def pod(name, requests, limits):
        main = container("main", ["sh", "-c", script], requests, limits,
                         env=[{"name": f"V{i}", "valueFrom": each} for i, each in enumerate(references)],
                         volumeMounts=[{"name": each, "mountPath": f"/{each}"} for each in "ab"])
        return plain_pod(name, restartPolicy="Never", containers=[main],
                         volumes=[{"name": "a", **files}, {"name": "b", "projected": {"sources": [files]}}])

    native = {"cpu": "50m"}, {"cpu": "1200m", "memory": "100M"}
    original, converted, by_hand = output_of(node, [
        pod("original", *native), for_lab(pod("converted", *native)),
        pod("by-hand", {BATCH_CPU: 50}, {BATCH_CPU: 1200, BATCH_MEMORY: "100M"})])
    assert original.split() == converted.split() == ["2", "1200", "50", "96", "100000000"] * 3
    _, _, cpu_request, memory_limit, memory_request = map(int, by_hand.split()[:5])
    assert (cpu_request, memory_request) == (0, 0) and memory_limit > 1000


@pytest.mark.skipif(not os.environ.get("GLEANER_TEST_JVMS"), reason="set GLEANER_TEST_JVMS to a number of pods")
def test_a_jvm_sizes_itself_by_the_batch_limits(node):
    node.lab.apply(PRIORITY_CLASS)
    node.start_agent(ROOMY)
    java = Path(shutil.which("java")).resolve()
    script = (f"{java} -XX:+PrintFlagsFinal -XshowSettings:system -version 2>&1 |"
              " grep -E ' MaxHeapSize |CPU Count' >/dev/termination-log")
    home = java.parents[1]
    shared = [str(home), "/etc/" + home.name.rpartition("-")[0], "/lib/x86_64-linux-gnu", "/lib64"]
    main = container("main", ["sh", "-c", script], {"cpu": "50m"}, {"cpu": "1", "memory": "512Mi"}, volumeMounts=[
        {"name": f"v{i}", "mountPath": path, "readOnly": True} for i, path in enumerate(shared)])
    volumes = [{"name": f"v{i}", "hostPath": {"path": path}} for i, path in enumerate(shared)]
    for i in range(int(os.environ["GLEANER_TEST_JVMS"])):
        pod = plain_pod(f"j{i}", restartPolicy="Never", containers=[main], volumes=volumes)
        [text] = output_of(node, [for_lab(pod)])
        assert "CPU Count: 1\n" in text and f"= {128 << 20} " in text
