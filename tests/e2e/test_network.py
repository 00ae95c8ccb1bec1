"""Shaping batch pods' traffic, on real veths and queues in namespaces of the test's own.

A rate is only ever checked from above, where a busy machine cannot make it fail.
"""

import contextlib
import json
import socket
import threading
import time

import pytest

from labkit import batch_pod, plain_pod, require_tool, wait_until
from labkit.wired import FAR_ADDRESS, FAR_ADDRESS_6, NODE_ADDRESS, WiredNode
from report_objects import SLO, SLO_CRD, installed

MBIT = 1_000_000
QUEUES = {"gleaner-out", "gleaner-in"}
LIMITS = "koordinator.sh/networkQOS"


@pytest.fixture
def wired(api_lab, keep_node):
    return keep_node(WiredNode(api_lab))


def shaping(total="100M", **qos):
    return {"resourceQOSStrategy": {"beClass": {"networkQOS": {"enable": True, **qos}}},
            "systemStrategy": {"totalNetworkBandwidth": total}}


def control(agent):
    return next(each for each in json.loads(agent.http("/status")[1])["controls"] if each["name"] == "network")


def wait_shaped(agent, pods):
    wait_until(lambda: control(agent)["details"]["shapedPods"] == pods, f"{pods} shaped pods")


def wait_state(agent, state, text=""):
    wait_until(lambda: (line := control(agent))["state"] == state and text in line["text"], f"{state}: {text}")


def budget(agent, direction):
    return control(agent)["details"][direction]["budgetBitsPerSecond"]


def traffic_control(node):
    """All the qdiscs and filters on the node."""
    filters = [node.net.tc(f"filter show dev {link} {hook}") for link in node.net.links()
               for hook in ("ingress", "egress")]
    return node.net.tc("qdisc show") + "".join(filters)


def queued_bytes(node, queue):
    return node.net.links()[queue]["stats64"]["tx"]["bytes"]


@contextlib.contextmanager
def connection(client, server, address):
    """Both ends of a TCP connection from one namespace to another."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with server.entered():
        listener = socket.create_server((address, 0), family=family)
    with listener:
        with client.entered():
            near = socket.create_connection(listener.getsockname()[:2], timeout=60)
        far, _ = listener.accept()
    with near, far:
        far.settimeout(60)
        yield near, far


def send(sender, receiver, size):
    """Returns the bits a second."""
    began = time.monotonic()
    thread = threading.Thread(target=sender.sendall, args=(bytes(size),))
    thread.start()
    left = size
    while left:
        chunk = receiver.recv(left)
        assert chunk
        left -= len(chunk)
    thread.join()
    return size * 8 / (time.monotonic() - began)


def assert_held_to(node, pod, address, egress, ingress, size=250_000, prepare=lambda end: None):
    """Also that the bytes went through the queues, so that a slow machine cannot pass for shaping."""
    with connection(node.net_of(pod), node.far, address) as (near, far):
        for queue, limit, ends in (("gleaner-out", egress, (near, far)), ("gleaner-in", ingress, (far, near))):
            prepare(ends[0])
            before = queued_bytes(node, queue)
            assert send(*ends, size) < limit * 1.1
            assert queued_bytes(node, queue) - before >= size


def assert_reaches_far_host(node, pod):
    with connection(node.net_of(pod), node.far, FAR_ADDRESS) as (near, far):
        send(near, far, 100_000)
        send(far, near, 100_000)


@contextlib.contextmanager
def flood(client, server, address, inbound=False):
    """A stream that goes as fast as it can, for the length of a with block."""
    def pump(step):
        with contextlib.suppress(OSError):
            while step():
                pass

    with connection(client, server, address) as ends:
        sender, receiver = reversed(ends) if inbound else ends
        threads = [threading.Thread(target=pump, args=(step,))
                   for step in (lambda: sender.send(bytes(65536)), lambda: receiver.recv(1 << 20))]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            for end in ends:
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
            for thread in threads:
                thread.join()


def test_batch_traffic_is_shaped_however_it_travels_and_a_service_is_not(wired):
    wired.net.run(require_tool("iptables"), *"-t nat -A POSTROUTING -s 10.1.0.0/24 -o eth0 -j MASQUERADE".split())
    for net, remote, host in ((wired.net, FAR_ADDRESS, 1), (wired.far, NODE_ADDRESS, 2)):
        net.ip(f"link add overlay type vxlan id 1 dstport 8472 remote {remote} dev eth0")
        net.attach("overlay", 4, host)
    wired.far.ip("route add 10.1.0.0/24 via 10.4.0.1")
    batch, service = wired.add_pod(batch_pod("etl")), wired.add_pod(plain_pod("web"))
    agent = wired.start_agent(shaping(egressLimit="8M", ingressLimit=10))
    wait_shaped(agent, 1)

    def claim_priority(end):
        end.setsockopt(socket.SOL_SOCKET, socket.SO_PRIORITY, 0x20000)  # HTB's way round its classes
        end.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 0x20001)
        end.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 0xb8)

    assert_held_to(wired, batch, FAR_ADDRESS, 8 * MBIT, 10 * MBIT, prepare=claim_priority)  # masqueraded
    assert_held_to(wired, batch, "10.4.0.2", 8 * MBIT, 10 * MBIT)  # tunnelled
    assert_held_to(wired, batch, FAR_ADDRESS_6, 8 * MBIT, 10 * MBIT)
    for link in (wired.veth_of(service), "eth0"):
        assert wired.net.tc(f"qdisc show dev {link}").startswith("qdisc noqueue")
        assert "clsact" not in wired.net.tc(f"qdisc show dev {link}")

    # A service that inherits the address and the veth's name inherits nothing else.
    address = wired.address_of(batch)
    batch.delete()
    heir = wired.add_pod(plain_pod("heir"))
    assert wired.address_of(heir) == address
    before = sum(queued_bytes(wired, queue) for queue in QUEUES)
    assert_reaches_far_host(wired, heir)
    assert sum(queued_bytes(wired, queue) for queue in QUEUES) - before < 50_000
    wait_until(lambda: "htb" not in wired.net.tc("class show dev gleaner-out"), "the pod's class to go")


def test_batch_pods_yield_to_a_service_down_to_their_floor(wired):
    wired.limit_link(20, 100)
    wired.add_pod(batch_pod("etl"))
    service = wired.add_pod(plain_pod("web"))
    agent = wired.start_agent(shaping("20M", egressRequest=10, ingressRequest="3M"))
    wait_until(lambda: min(budget(agent, "egress"), budget(agent, "ingress")) > 15 * MBIT, "80% of an idle link")
    with flood(wired.net_of(service), wired.far, FAR_ADDRESS):
        wait_until(lambda: budget(agent, "egress") == 2 * MBIT, "the floor")
        assert "rate 2Mbit" in wired.net.tc("qdisc show dev gleaner-out")
        assert budget(agent, "ingress") > 10 * MBIT
    with flood(wired.net_of(service), wired.far, FAR_ADDRESS, inbound=True):
        wait_until(lambda: budget(agent, "ingress") == 3 * MBIT, "the floor")
        wait_until(lambda: budget(agent, "egress") > 8 * MBIT, "egress to recover")
        assert agent.metrics().value("gleaner_network_link_bytes_per_second", direction="ingress") == 20 * MBIT / 8


def test_what_others_own_is_kept_and_reset_leaves_no_trace(wired):
    wired.limit_link(1000, 10)
    plain, capped, policed, last = (wired.plug_in(wired.bind_pod(batch_pod(name)))
                                    for name in ("plain", "capped", "policed", "last"))
    for command in (f"qdisc add dev {wired.veth_of(plain)} root tbf rate 1gbit burst 100k latency 5ms",
                    f"qdisc add dev {wired.veth_of(capped)} ingress",
                    f"qdisc add dev {wired.veth_of(policed)} clsact",
                    f"filter add dev {wired.veth_of(policed)} ingress prio 1 u32 match ip dport 25 0xffff flowid 1:1",
                    f"qdisc add dev {wired.veth_of(last)} clsact",
                    f"filter add dev {wired.veth_of(last)} egress prio 65535 u32 match ip dport 25 0xffff flowid 1:1"):
        wired.net.tc(command)
    for pod in (plain, capped, policed, last):
        wired.start_pod(pod)
    on_host = wired.add_pod(batch_pod("on-host", hostNetwork=True))
    before = traffic_control(wired)

    agent = wired.start_agent(shaping(egressLimit="20M", ingressLimit="20M"))
    wait_shaped(agent, 2)
    reasons = {each["pod"].split("/")[1]: each["reason"] for each in control(agent)["details"]["unshapedPods"]}
    assert reasons == {"capped": "its veth has an ingress qdisc that is not ours",
                       "last": "its veth has a filter of priority 65535, which ours cannot follow",
                       "on-host": "it is on the node's own network"}
    assert agent.metrics().value("gleaner_network_batch_pods", state="unshaped") == 3
    wait_until(lambda: "NetworkNotShaped" in [event["reason"] for event in on_host.events()], "an Event")
    assert set(before.splitlines()) <= set(traffic_control(wired).splitlines())

    agent.kill()
    assert_held_to(wired, policed, FAR_ADDRESS, 20 * MBIT, 20 * MBIT)
    # The exit status is 1 because the offer has to stay while batch pods run.
    assert "network: would be undone" in wired.gleaner("reset", "--dry-run", *wired.flags(), status=1).stdout
    assert QUEUES <= set(wired.net.links())
    assert "network: undone" in wired.gleaner("reset", *wired.flags(), status=1).stdout
    assert traffic_control(wired) == before
    assert_reaches_far_host(wired, plain)


@pytest.mark.slow
def test_an_annotation_only_tightens_and_only_its_own_pod(wired):
    def annotated(make, name, text):
        return wired.add_pod(make(name, annotations={LIMITS: text}))

    modest = annotated(batch_pod, "modest", '{"egressLimit": "4M", "ingressLimit": "1"}')
    greedy = annotated(batch_pod, "greedy", '{"egressLimit": "100E", "ingressLimit": "100G"}')
    garbled = annotated(batch_pod, "garbled", '{"egressLimit": "fast\\n"}')
    service = annotated(plain_pod, "web", '{"egressLimit": "1M"}')
    agent = wired.start_agent(shaping(egressLimit="16M", ingressLimit="16M"))
    wait_shaped(agent, 3)
    assert_held_to(wired, modest, FAR_ADDRESS, 4 * MBIT, 1 * MBIT)
    for pod in (greedy, garbled):
        assert_held_to(wired, pod, FAR_ADDRESS, 16 * MBIT, 16 * MBIT)
    wait_until(lambda: "InvalidNetworkQOS" in [event["reason"] for event in garbled.events()], "an Event")
    assert "clsact" not in wired.net.tc(f"qdisc show dev {wired.veth_of(service)}")

    # Answers that wait in a slow pod's queue do not fill the socket of the service that sent them, as of DNS.
    with connection(wired.net_of(service), wired.net_of(modest), wired.address_of(modest)):
        pass  # now it knows the pod's hardware address
    with wired.net_of(service).entered(), socket.socket(type=socket.SOCK_DGRAM) as server:
        server.setblocking(False)
        for _ in range(5000):
            server.sendto(bytes(100), (wired.address_of(modest), 9))
    assert "dropped 0" not in wired.net.tc("-stats qdisc show dev gleaner-in root")

    wired.lab.patch(modest.path, {"metadata": {"annotations": {LIMITS: None}}})
    wait_until(lambda: "4Mbit" not in wired.net.tc("class show dev gleaner-out"), "the limit to go")


@pytest.mark.slow
def test_damage_is_repaired_a_restart_changes_nothing_and_switching_off_undoes(wired):
    batch = wired.add_pod(batch_pod("etl", annotations={LIMITS: '{"egressLimit": "6M"}'}))
    before = traffic_control(wired)
    config = shaping(egressLimit="10M", ingressLimit="10M")
    agent = wired.start_agent(config)
    wait_shaped(agent, 1)

    def whole():
        veth = wired.veth_of(batch)
        return all("UP" in wired.net.links()[queue]["flags"]
                   and "u32" in wired.net.tc(f"filter show dev {queue} parent 2:")
                   and f"device {queue}" in wired.net.tc(f"filter show dev {veth} {hook}")
                   for queue, hook in (("gleaner-out", "ingress"), ("gleaner-in", "egress")))

    for damage in ("ip link delete gleaner-out", "ip link set gleaner-in down", "tc qdisc delete dev gleaner-in root",
                   f"tc qdisc delete dev {wired.veth_of(batch)} clsact"):
        wired.net.run(*damage.split())
        wait_until(whole, f"the repair after {damage}")
        assert_held_to(wired, batch, FAR_ADDRESS, 6 * MBIT, 10 * MBIT)

    wait_until(lambda: budget(agent, "egress") == budget(agent, "ingress") == 10 * MBIT, "the ceilings")
    agent.kill()
    agent = wired.start_agent(config)
    wait_until(lambda: "servicesBitsPerSecond" in control(agent)["details"]["egress"], "a measurement")
    assert control(agent)["writes"] == 0
    agent.configure({})
    wait_until(lambda: not QUEUES & set(wired.net.links()), "the queues to go")
    assert traffic_control(wired) == before


@pytest.mark.slow
def test_nothing_is_touched_by_default_in_a_dry_run_or_without_a_known_link(wired):
    wired.add_pod(batch_pod("etl"))
    before = traffic_control(wired)
    agent = wired.start_agent(shaping(), args=["--dry-run"])
    wait_state(agent, "inForce", "would shape 1 of 1 batch pods on eth0 (100 Mbit/s)")
    agent.stop()
    agent = wired.start_agent()
    assert control(agent)["state"] == "off"
    for config, text in (
            (shaping("0") | {"gleaner": {"network": {"interface": "lo"}}}, "lo does not report its speed"),
            (shaping("10000"), "write 10G"),
            (shaping() | {"gleaner": {"network": {"interface": "eth9"}}}, "no such interface"),
            ({"resourceQOSStrategy": shaping()["resourceQOSStrategy"] | {"policies": {"netQOSPolicy": "terway-qos"}}},
             "terway-qos")):
        agent.configure(config)
        wait_state(agent, "unsupported", text)
    assert traffic_control(wired) == before

    wired.net.ip("link add gleaner-in type bridge")
    agent.configure(shaping("0"))
    wait_state(agent, "failing", "an interface that is not ours has the name gleaner-in")
    assert "clsact" not in traffic_control(wired)
    wired.net.ip("link delete gleaner-in")
    wait_state(agent, "inForce", "on eth0 (10000 Mbit/s)")  # what a veth reports
    agent.configure(shaping("400G"))
    wait_until(lambda: budget(agent, "egress") > 300_000 * MBIT, "a rate beyond 32 bits")
    assert "Gbit" in wired.net.tc("qdisc show dev gleaner-out root")


@pytest.mark.slow
def test_a_filter_that_takes_the_traffic_first_is_noticed(wired):
    batch = wired.add_pod(batch_pod("etl"))
    agent = wired.start_agent(shaping())
    wait_shaped(agent, 1)
    wired.net.tc(f"filter add dev {wired.veth_of(batch)} ingress prio 1 u32 match u32 0 0 flowid 1:1")
    with connection(wired.net_of(batch), wired.far, FAR_ADDRESS) as ends:
        send(*ends, 20_000_000)
    wait_state(agent, "unsupported", "takes its egress traffic first")
    agent.configure({})
    wait_until(lambda: not QUEUES & set(wired.net.links()), "the queues to go")
    assert "flowid 1:1" in traffic_control(wired) and "mirred" not in traffic_control(wired)


@pytest.mark.slow
def test_a_nodeslo_sets_the_limits_of_batch_pods_and_never_of_services(wired):
    batch = wired.add_pod(batch_pod("etl"))
    spec = shaping("1G", egressLimit=4, ingressLimit="30M")
    spec["resourceQOSStrategy"]["lsClass"] = {"networkQOS": {"enable": True, "egressLimit": 1}}
    with installed(wired.lab, [SLO_CRD]):
        wired.lab.request("POST", SLO, {"apiVersion": "slo.koordinator.sh/v1alpha1", "kind": "NodeSLO",
                                        "metadata": {"name": wired.name}, "spec": spec})
        agent = wired.start_agent()
        wait_shaped(agent, 1)
        assert_held_to(wired, batch, FAR_ADDRESS, 40 * MBIT, 30 * MBIT, size=3_000_000)
        assert agent.log().count("services are never shaped") == 1
        wired.lab.patch(wired.path, {"metadata": {"annotations": {"node.koordinator.sh/network-bandwidth": "200M"}}})
        wait_until(lambda: budget(agent, "egress") == 8 * MBIT, "4% of the node's own figure")
        assert_held_to(wired, batch, FAR_ADDRESS, 8 * MBIT, 30 * MBIT)
        wired.lab.patch(f"{SLO}/{wired.name}", {"spec": {"resourceQOSStrategy": {"beClass": None}}})
        wait_until(lambda: not QUEUES & set(wired.net.links()), "the queues to go")


@pytest.mark.slow
def test_net_admin_is_the_one_capability_that_it_needs(wired, monkeypatch):
    def agent_with(capabilities):
        with monkeypatch.context() as patch:
            patch.setattr(wired, "_command", lambda *argv: ["setpriv", f"--bounding-set=-all{capabilities}",
                                                            *map(str, argv)])
            return wired.start_agent(shaping())

    wired.add_pod(batch_pod("etl", command=["setpriv", "--reuid=65534", "sleep", "1000"]))
    agent = agent_with("")
    wait_state(agent, "unsupported", "it needs CAP_NET_ADMIN")
    agent.stop()
    wait_shaped(agent_with(",+net_admin"), 1)


@pytest.mark.slow
def test_a_real_pod_on_the_bridge_plugin_is_shaped(node):
    agent = node.start_agent(shaping(egressLimit="8M") | {"gleaner": {"network": {"interface": "lab0"}}})
    batch = node.add_pod(plain_pod("etl", "nc -ll -p 9000 -e head -c 500000 /dev/zero".split(),
                                   labels={"koordinator.sh/qosClass": "BE"}))
    wait_shaped(agent, 1)
    address = batch.get()["status"]["podIP"]
    began = time.monotonic()
    with node.lab.network(), wait_until(lambda: socket.create_connection((address, 9000))) as link:
        assert len(link.makefile("rb").read()) == 500_000
    assert time.monotonic() - began > 0.45
    queue = json.loads(node.lab.run("ip", "-json", "-stats", "link", "show", "gleaner-out").stdout)[0]
    assert queue["stats64"]["tx"]["bytes"] >= 500_000
