"""The pods and the settings that both agents are given."""

import json

from labkit import BATCH_CPU, BATCH_MEMORY, SPIN, batch_pod, container, plain_pod
from labkit.koordinator import CHART_GATES, classed
from placed_pods import gpu_pod

GATES = (*CHART_GATES, "GPUEnvInject", "CPUNormalization", "SystemConfig", "OOMScoreAdj", "PSICollector",
         "NodeMetricPromMetrics", "HugePageReport")
HOLD_16_MIB = ("sh", "-c", "dd if=/dev/zero bs=16M count=1 | sleep 86400")
REQUESTS, LIMITS = {"cpu": "50m", "memory": "32Mi"}, {"cpu": "200m", "memory": "128Mi"}


def batch(mcpu, mib):
    return {BATCH_CPU: mcpu, BATCH_MEMORY: f"{mib}Mi"}


def with_helpers(manifest, init, sidecar):
    manifest["spec"]["initContainers"] = [container("init", ["true"], init, init),
                                          container("sidecar", requests=sidecar, limits=sidecar,
                                                    restartPolicy="Always")]
    return manifest


def pods():
    mid = {"kubernetes.io/mid-cpu": 100, "kubernetes.io/mid-memory": "64Mi"}
    own_wishes = {"koordinator.sh/cpuBurst": json.dumps({"policy": "cpuBurstOnly", "cpuBurstPercent": 50}),
                  "koordinator.sh/memoryQOS": json.dumps({"policy": "auto", "minLimitPercent": 25}),
                  "koordinator.sh/oom-score-adj": "1000"}
    return [
        classed(batch_pod("be", SPIN, mcpu=50), "BE"),
        classed(plain_pod("be-unlimited", requests=batch(100, 32)), "BE"),
        classed(plain_pod("be-two", containers=[container(name, HOLD_16_MIB, batch(100, 32), batch(300, 64))
                                                for name in ("main", "second")]), "BE"),
        classed(with_helpers(batch_pod("be-sidecar", mcpu=100), batch(400, 128), batch(20, 16)), "BE"),
        classed(plain_pod("ls", HOLD_16_MIB, REQUESTS, LIMITS), "LS"),
        classed(plain_pod("ls-unlimited", requests=REQUESTS), "LS"),
        classed(plain_pod("ls-guaranteed", requests=REQUESTS, limits=REQUESTS), "LS"),
        classed(with_helpers(plain_pod("ls-sidecar", requests=REQUESTS, limits=LIMITS), REQUESTS, REQUESTS), "LS"),
        classed(plain_pod("ls-own", requests=REQUESTS, limits=LIMITS, annotations=own_wishes), "LS"),
        classed(plain_pod("mid", requests=mid, limits=mid, priorityClassName="koord-mid"), "LS"),
        classed(plain_pod("system", requests=REQUESTS, limits=LIMITS), "SYSTEM"),
        plain_pod("guaranteed", requests=REQUESTS, limits=REQUESTS),
        plain_pod("burstable", requests=REQUESTS, limits=LIMITS),
        plain_pod("besteffort"),
    ]


def gpu_pods():
    return [gpu_pod("gpu"),
            gpu_pod("gpu-half", **{"koordinator.sh/gpu-core": 50, "koordinator.sh/gpu-memory-ratio": 50})]


def memory_qos(least, low, throttling):
    return {"memoryQOS": {"enable": True, "minLimitPercent": least, "lowLimitPercent": low,
                          "throttlingPercent": throttling}}


# A threshold that is always exceeded makes the budget its floor, whatever else this machine is doing.
FLOOR = {"enable": True, "cpuSuppressThresholdPercent": 1, "cpuSuppressMinPercent": 30,
         "memoryEvictThresholdPercent": 99}
HOST_APPLICATIONS = [
    {"name": "web", "priority": "koord-prod", "qos": "LS", "cgroupPath": {"base": "CgroupRoot", "relativePath": "web"}},
    {"name": "yarn", "priority": "koord-batch", "qos": "BE",
     "cgroupPath": {"base": "KubepodsBesteffort", "relativePath": "yarn"}}]
# Arguments of configure(), in the order in which they are applied to the same pods.
STAGES = {
    "cpuset": {"threshold": FLOOR | {"cpuSuppressPolicy": "cpuset"}},
    "qos": {
        "threshold": FLOOR | {"cpuSuppressPolicy": "cfsQuota"},
        "qos": {"lsrClass": memory_qos(100, 0, 0), "lsClass": memory_qos(50, 75, 80), "beClass": memory_qos(0, 25, 60)},
        "burst": {"policy": "auto", "cpuBurstPercent": 100},
        "system": {"minFreeKbytesFactor": 200, "watermarkScaleFactor": 150},
        "host_applications": HOST_APPLICATIONS},
    "normalized": {"threshold": FLOOR | {"cpuSuppressPolicy": "cpuset"},
                   "normalization": {"enable": True, "defaultRatio": 1.25}},
    "off": {},
}
STEADY_STAGE = "off"  # by its end, no pod's usage has changed for a whole window
