# shellcheck shell=sh
# Gives the guest disks, the io and pids controllers, and a listing of its pods. It follows node.sh.

for cgroup in "$ROOT" "$PODS" "$PODS/burstable" "$PODS/besteffort" "$BURSTABLE" "$BATCH1" "$BATCH2"; do
    echo "+io +pids" >"$cgroup/cgroup.subtree_control"
done
while read -r module; do
    if [ "$module" = null_blk ]; then insmod /modules/null_blk.ko nr_devices=0; else insmod "/modules/$module.ko"; fi
done </modules/order
mount -t configfs configfs /sys/kernel/config

# add_disk NAME MICROSECONDS DEPTH [KEEPS_DATA]: /dev/NAME serves DEPTH requests at once, each in that time.
add_disk() {
    mkdir "/sys/kernel/config/nullb/$1"
    for setting in size=4096 irqmode=2 "completion_nsec=${2}000" "hw_queue_depth=$3" "memory_backed=${4:-0}" power=1; do
        echo "${setting#*=}" >"/sys/kernel/config/nullb/$1/${setting%=*}"
    done
}

# use_scheduler DISK NAME
use_scheduler() {
    echo "$2" >"/sys/block/$1/queue/scheduler"
    # The kernel sizes the scheduler's queue by the depth, which a real disk has far more of.
    [ "$2" = none ] || echo 256 >"/sys/block/$1/queue/nr_requests"
}

# start_api: in place of an API server, it lists /nodes.json and /pods.json. It accepts writes, and keeps none.
start_api() {
    cat >/answer <<'EOT'
#!/bin/sh
read -r method path _
while read -r header && [ ${#header} -gt 1 ]; do :; done
reply() { printf 'HTTP/1.1 %s\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n' "$1"; }
case "$method $path" in
GET\ /apis/*) reply "404 Not Found" ;;
*watch=*) reply "200 OK" && exec cat >/dev/null ;;
GET\ /api/v1/pods*) reply "200 OK" && cat /pods.json ;;
GET\ /api/v1/nodes*) reply "200 OK" && cat /nodes.json ;;
*) reply "$(printf '200 OK\r\nContent-Length: 3')" && echo {} && exec cat >/dev/null ;;
esac
EOT
    chmod +x /answer
    (inside "$DAEMON" nc -ll -p 8080 -e /answer) &
    sed -i 's|https://127.0.0.1:1|http://127.0.0.1:8080|' /kubeconfig
}

# control NAME: its state and text in the agent's status.
control() { agent_says status | tr -d '\n' | sed -E "s/.*\"name\": ?\"$1\", *\"state\": ?\"([^\"]*)\", *\"text\": ?\"([^\"]*)\".*/\1 \2/"; }
