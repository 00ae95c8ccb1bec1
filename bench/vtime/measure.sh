# shellcheck shell=sh
# The measurements of bench/kernels.py, inside the guest. It follows node.sh.

SERVICE_PREFIX='' BATCH_PREFIX='' BATCH_SUFFIX='' TRACE_FROM_US=''
BATCH_CGROUPS="$BATCH1 $BATCH2"

start_redis() {
    # shellcheck disable=SC2086
    (inside "$BURSTABLE" $SERVICE_PREFIX redis-server --bind 127.0.0.1 --save '' --hz 1 --logfile /dev/null) &
    eventually redis_stores
}

redis_stores() { printf 'SET key %01024d\r\nQUIT\r\n' 0 | nc 127.0.0.1 6379 2>/dev/null | grep -q OK; }

start_nginx() {
    cat >/tmp/nginx.conf <<EOT
user root; daemon off; pid /tmp/nginx.pid; worker_processes $CPUS;
events {}
http {
    access_log off; keepalive_requests 1000000;
    client_body_temp_path /tmp; proxy_temp_path /tmp; fastcgi_temp_path /tmp; uwsgi_temp_path /tmp; scgi_temp_path /tmp;
    server { listen 127.0.0.1:80 reuseport; return 200 "$(printf %01024d 0)"; }
}
EOT
    # shellcheck disable=SC2086
    (inside "$BURSTABLE" $SERVICE_PREFIX nginx -e stderr -c /tmp/nginx.conf) &
    eventually wget -qO /dev/null http://127.0.0.1/ 2>/dev/null
}

# start_batch LOAD: four workers for each CPU, in two pods, or under one `gleaner run`.
start_batch() {
    if [ "$BATCH_PREFIX" = "gleaner run" ]; then
        gleaner run -- batch "$1" $((4 * CPUS)) &
        RUN=$!
        eventually pidof batch >/dev/null
        BATCH_CGROUPS=$(echo "$ROOT"/gleaner-run-*)
    else
        # shellcheck disable=SC2086
        for pod in "$BATCH1" "$BATCH2"; do (inside "$pod" $BATCH_PREFIX batch "$1" $((2 * CPUS)) $BATCH_SUFFIX) & done
    fi
    sleep 1.5
}

stop_batch() {
    if [ "$BATCH_PREFIX" = "gleaner run" ]; then
        killall -9 batch
        wait "$RUN" || true
    else
        empty "$BATCH1" "$BATCH2"
    fi
}

batch_us() {
    sum=0
    for cgroup in $BATCH_CGROUPS; do sum=$((sum + $(used_us "$cgroup"))); done
    echo $sum
}

# client NAME CGROUP KIND PER_SECOND MILLISECONDS SEED
client() {
    name=$1 cgroup=$2
    shift 2
    # shellcheck disable=SC2086
    (inside "$cgroup" $SERVICE_PREFIX serve "$@" $TRACE_FROM_US >"/tmp/latency.$name") &
    clients="$clients $!"
}

# measure SERVICE LOAD MILLISECONDS SEED
measure() {
    clients=
    rm -f /tmp/latency.*
    [ "$CPUS" = 1 ] || interleave on
    [ -z "$TRACE_FROM_US" ] || start_trace
    start_us=$(batch_us) start_cs=$(uptime_cs)
    case $1 in
    cpu | rpc) client "$1" "$BURSTABLE" "$1" 1000 "$3" "$4" ;;
    redis | nginx) client "$1" "$CLIENT" "$1" 1000 "$3" "$4" ;;
    mixed)
        client guaranteed "$GUARANTEED" cpu 250 "$3" "1$4"
        client burstable "$BURSTABLE" cpu 250 "$3" "2$4"
        client besteffort "$BESTEFFORT" cpu 250 "$3" "3$4"
        client daemon "$DAEMON" cpu 250 "$3" "4$4"
        ;;
    esac
    for each in $clients; do wait "$each"; done
    mcpu=$((($(batch_us) - start_us) / ($(uptime_cs) - start_cs) / 10))
    interleave off
    for file in /tmp/latency.*; do say cell "${file##*.}" "$2" "$4" "$(cat "$file")" $mcpu; done
    [ -z "$TRACE_FROM_US" ] || show_trace
}

start_trace() {
    for event in sched_switch sched_wakeup sched_migrate_task; do echo 1 >/sys/kernel/tracing/events/sched/$event/enable; done
    : >/sys/kernel/tracing/trace
    echo 1 >/sys/kernel/tracing/tracing_on
}

show_trace() {
    [ "$(cat /sys/kernel/tracing/tracing_on)" = 0 ] || return 0
    tail -n $((60 * CPUS)) /sys/kernel/tracing/trace | while read -r line; do say trace "$line"; done
}
