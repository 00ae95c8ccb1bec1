# shellcheck shell=sh disable=SC2317 # it takes the functions that a flood defines for unreachable
# The measurements of bench/floods.py, inside the guest. It follows disks.sh.

# flood CGROUP FIO_OPTIONS...
flood() {
    cgroup=$1
    shift
    (inside "$cgroup" fio --name=flood --output=/dev/null --eta=never --time_based --runtime=1d --gtod_reduce=1 --norandommap "$@") &
}

# Each flood has two steps. The first defines `progress`, which prints a counter of the batch work that is done.
disk_set_up() {
    add_disk slow 1000 4
    use_scheduler slow "$SCHEDULER"
    ln -s /dev/slow /data
    progress() { awk '{ split($4, reads, "="); split($5, writes, "="); sum += reads[2] + writes[2] } END { print sum + 0 }' "$PODS/besteffort/io.stat"; }
}

disk_start() {
    for pod in "$BATCH1" "$BATCH2"; do
        flood "$pod" --filename=/dev/slow --direct=1 --ioengine=libaio --iodepth=16 --rw=randrw --bs=4k
    done
    sleep 2
}

# A second service keeps the disk busy, while batch work writes a file in the file system where the first commits.
journal_set_up() {
    add_disk slow 4000 4 1
    use_scheduler slow mq-deadline
    /bin/mke2fs -q -t ext4 -E nodiscard,lazy_itable_init=1,lazy_journal_init=1 /dev/slow 512M
    mkdir /mnt
    mount -t ext4 -o noinit_itable /dev/slow /mnt
    ln -s /mnt/data /data
    flood "$CLIENT" --filename=/dev/slow --direct=1 --ioengine=libaio --iodepth=2 --rw=randread --bs=4k
    sleep 2
    progress() { awk '{ split($5, writes, "="); sum += writes[2] } END { print sum + 0 }' "$PODS/besteffort/io.stat"; }
}

journal_start() {
    flood "$BATCH1" --filename=/mnt/batch --size=64m --fallocate=none --rw=randwrite --bs=4k --fdatasync=16
    sleep 2
}

# The service has read its data twice, so the kernel knows that it is in use. Batch work has a disk of its own.
cache_set_up() {
    add_disk slow 1000 4
    add_disk fast 10 64
    ln -s /dev/slow /data
    # A device's pages are dropped when the last user closes it.
    exec 7</dev/slow
    progress() { awk '{ split($2, bytes, "="); sum += bytes[2] } END { print int(sum / 1048576) }' "$PODS/besteffort/io.stat"; }
    warm() {
        for _ in 1 2; do (inside "$BURSTABLE" dd if=/dev/slow of=/dev/null bs=1M count=256 2>/dev/null); done
        sleep 3
    }
}

cache_start() {
    flood "$BATCH1" --filename=/dev/fast --size=1g --rw=randread --bs=1m --invalidate=0 --fadvise_hint=0
    sleep 12
}

# The kubelet bounds all pods together in the same way.
forks_set_up() {
    echo 1000 >"$PODS/pids.max"
    echo 700M >"$PODS/memory.max"
    progress() { used_us "$PODS/besteffort" | sed -E 's/.{1,3}$//; s/^$/0/'; }
}

forks_start() {
    (inside "$BATCH1" batch bomb 1) &
    sleep 3
}

warm() { :; }

# How often the service has read from a disk.
service_reads() { awk '{ split($4, reads, "="); sum += reads[2] } END { print sum + 0 }' "$BURSTABLE/io.stat"; }

# measure KEY SERVICE PER_SECOND MILLISECONDS
measure() {
    before=$(progress) reads=$(service_reads) start_cs=$(uptime_cs)
    (inside "$BURSTABLE" serve "$2" "$3" "$4" 1 >/tmp/latency)
    say "$1" "$(cat /tmp/latency)" $((($(progress) - before) * 100 / ($(uptime_cs) - start_cs))) \
        $(($(service_reads) - reads))
}

# configure CONFIG: the first call starts the agent.
configure() {
    if [ -z "${AGENT:-}" ]; then
        start_api
        start_agent "$1"
    fi
    echo "$1" >/config.yaml
    sleep 5
    echo "diskIO: $(control diskIO)"
}
