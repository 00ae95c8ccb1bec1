# shellcheck shell=sh disable=SC2034
# Starts a guest in virtual time as a Kubernetes node's cgroups would be. A script of the caller's follows it.

ROOT=/sys/fs/cgroup
PODS=$ROOT/kubepods
POD=pod00000000-0000-4000-8000-00000000000
BOX=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
DAEMON=$ROOT/system.slice/daemon.service
GUARANTEED=$PODS/${POD}1 BURSTABLE=$PODS/burstable/${POD}2 CLIENT=$PODS/burstable/${POD}3
BESTEFFORT=$PODS/besteffort/${POD}4 BATCH1=$PODS/besteffort/${POD}5 BATCH2=$PODS/besteffort/${POD}6

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 $ROOT
mount -t tracefs tracefs /sys/kernel/tracing
mount -t debugfs debugfs /sys/kernel/debug
ip link set lo up
CPUS=$(nproc)

# parent CGROUP WEIGHT
parent() {
    mkdir -p "$1"
    echo "+cpu +cpuset +memory" >"$1/cgroup.subtree_control"
    echo "$2" >"$1/cpu.weight"
}

# pod CGROUP WEIGHT: with one container.
pod() {
    parent "$1" "$2"
    mkdir -p "$1/$BOX"
    echo "$2" >"$1/$BOX/cpu.weight"
}

# batch_pod CGROUP REQUEST LIMIT, in millicores or -1. By this note an agent without an API server knows it.
batch_pod() {
    pod "$1" 1
    setfattr -n user.gleaner.batch -v "1 $2 $3" "$1"
}

# inside CGROUP COMMAND...: become that command, in a pod's container or a plain cgroup. Use it in a subshell.
inside() {
    if [ -d "$1/$BOX" ]; then echo 0 >"$1/$BOX/cgroup.procs"; else echo 0 >"$1/cgroup.procs"; fi
    shift
    exec "$@"
}

# empty CGROUP...
empty() {
    for cgroup; do
        echo 1 >"$cgroup/cgroup.kill"
        while grep -q "populated 1" "$cgroup/cgroup.events"; do sleep 0.1; done
    done
}

used_us() {
    read -r _ used <"$1/cpu.stat"
    echo "$used"
}

# Hundredths of a second since boot.
uptime_cs() {
    read -r up _ </proc/uptime
    echo "${up%.*}${up#*.}"
}

# say KEY VALUE...: a result for the caller.
say() { echo "result: $*" >/dev/ttyS1; }

# eventually COMMAND...: within a minute, or the guest fails.
eventually() {
    for _ in $(seq 300); do
        if "$@"; then return; fi
        sleep 0.2
    done
    echo "gave up on: $*"
    return 1
}

agent_says() { wget -qO- "http://127.0.0.1:9316/$1" 2>/dev/null; }

# start_agent CONFIG [WRAPPER...]: as the chart's pod would run, in the Burstable class with a request of 50m.
start_agent() {
    echo "$1" >/config.yaml
    shift
    pod $PODS/burstable/${POD}7 2
    (inside $PODS/burstable/${POD}7 "$@" gleaner agent --node-name=guest --kubeconfig=/kubeconfig --config=/config.yaml) &
    AGENT=$!
    eventually agent_says healthz >/dev/null
}

add_other_classes() {
    pod $GUARANTEED $((10 * CPUS))
    pod $BESTEFFORT 1
    sleep 2
}

# The weights are the kubelet's: the node's CPUs for all pods, and half of them requested by Burstable ones.
echo "+cpu +cpuset +memory" >$ROOT/cgroup.subtree_control
parent $ROOT/system.slice 100
mkdir $DAEMON
parent $PODS $((39 * CPUS))
parent $PODS/burstable $((20 * CPUS))
parent $PODS/besteffort 1
pod $BURSTABLE $((10 * CPUS))
pod $CLIENT $((10 * CPUS))
batch_pod $BATCH1 1000 -1
batch_pod $BATCH2 1000 -1
