# shellcheck shell=sh
# What the scripts of these tests share, inside the guest. It follows bench/vtime/node.sh.

# millicores SECONDS CGROUP...: what each uses over that time.
millicores() {
    seconds=$1 before=
    shift
    for cgroup; do before="$before $(used_us "$cgroup"):$cgroup"; done
    start_cs=$(uptime_cs)
    sleep "$seconds"
    took_cs=$(($(uptime_cs) - start_cs))
    for each in $before; do printf '%s ' $((($(used_us "${each#*:}") - ${each%%:*}) / took_cs / 10)); done
}

# The scheduling policies of a pod's threads, as numbers, each once.
policies() {
    while read -r thread; do cut -d' ' -f41 "/proc/$thread/stat"; done <"$1/$BOX/cgroup.threads" | sort -u | xargs
}

metric() { agent_says metrics | sed -n "s/^$1{.*} //p"; }
isolation() { agent_says metrics | sed -n 's/^gleaner_isolation{.*mechanism="\(.*\)"} 1$/\1/p'; }
isolation_is() { [ "$(isolation)" = "$1" ]; }
has_policies() { [ "$(policies "$1" 2>/dev/null)" = "$2" ]; }
scheduler_is() { [ "$(cat /sys/kernel/sched_ext/state)" = "$1" ]; }

# With no more capabilities than the chart grants.
start_confined_agent() {
    start_agent "$1" /bin/setpriv --no-new-privs --bounding-set=-all,+sys_nice,+dac_override,+kill,+bpf,+perfmon
}

# launch CGROUP COMMAND...
launch() { (inside "$@") & }
