"""Weights, limits and iocost on cgroup v2, on disks that the guest makes for itself."""

import json

import pytest

from labkit import REPO, batch_pod, plain_pod, vtime
from stock_guest import OLD, boot

pytestmark = pytest.mark.slow


def blocks(name, **settings):
    return {"blkioQOS": {"enable": True, "blocks": [{"name": name, "type": "device", "ioCfg": settings}]}}


CONFIG = {"resourceQOSStrategy": {"cgroupRoot": blocks("/dev/costed", readLatency=2000),
                                  "beClass": blocks("/dev/costed", readIOPS=100, ioWeightPercent=40)}}
PODS = {"2": plain_pod("service", requests={"cpu": "100m"}), "5": batch_pod("one"), "6": batch_pod("two")}


@pytest.fixture(scope="module")
def seen():
    return boot(OLD, (REPO / "bench/vtime/disks.sh").read_text() + f"CONFIG='{json.dumps(CONFIG)}'" + """
        CLASS=$PODS/besteffort
        has() { grep -q "$1" "$2"; }
        weights() { for cgroup; do cat $cgroup/io.weight $cgroup/io.bfq.weight; done | cut -d' ' -f2 | xargs; }
        settings() { cat $CLASS/io.max; cut -d' ' -f2,3 $ROOT/io.cost.qos; weights $CLASS $BATCH1; }
        add_disk costed 100 4
        add_disk fair 100 4
        use_scheduler fair bfq
        start_api
        start_confined_agent "$CONFIG"
        eventually has ' 40' $CLASS/io.weight
        say weights $(weights $CLASS $BATCH1 $BURSTABLE)
        say qos $(cut -d' ' -f2-7 $ROOT/io.cost.qos)
        say control $(control diskIO)
        start_cs=$(uptime_cs)
        (inside $BATCH1 dd if=/dev/costed of=/dev/null bs=4k count=300 iflag=direct)
        say took_cs $(($(uptime_cs) - start_cs))

        echo 100 >$BATCH1/io.bfq.weight
        eventually has 'default 1$' $BATCH1/io.bfq.weight
        pod $BESTEFFORT 1
        eventually has 'default 100' $CLASS/io.bfq.weight
        say beside_a_service $(weights $CLASS $BATCH1)
        rmdir $BESTEFFORT/$BOX $BESTEFFORT
        eventually has 'default 1$' $CLASS/io.bfq.weight

        kill -9 $AGENT
        wait $AGENT || true
        gleaner reset --node-name=guest --kubeconfig=/kubeconfig || true
        say after_reset $(settings)
    """, modules=("configfs", "null_blk", "bfq"), files=vtime.listed_node(PODS))


def test_batch_pods_and_their_class_get_the_lowest_weights(seen):
    assert seen("weights") == "1 40 1 1 1 100 100"
    assert seen("control") == "inForce batch work yields on costed (weight, limits), fair (weight)"


def test_a_best_effort_service_gives_the_class_its_weight_back(seen):
    assert seen("beside_a_service") == "100 40 100 1 1"


def test_iocost_gets_koordinators_defaults(seen):
    assert seen("qos") == "enable=1 ctrl=user rpct=95.00 rlat=2000 wpct=95.00 wlat=3000"


def test_the_limit_of_the_class_holds_its_containers(seen):
    assert seen.numbers("took_cs") == pytest.approx([300], rel=0.2)


def test_reset_undoes_it_all_after_the_agent_is_killed(seen):
    assert seen("after_reset") == "enable=0 ctrl=auto 100 100 100 100"
