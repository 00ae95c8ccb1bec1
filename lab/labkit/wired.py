"""A simulated node that has a network: namespaces of its own for it, its pods, a switch and a far host.

    pod eth0 ── vethN [node] eth0 ── port0 [switch] port1 ── eth0 far host
    10.1.0.N         10.1.0.1   10.2.0.2                        10.3.0.2

Each address 10.A.0.B has a twin, fd00:A::B. A veth of its own joins the node to the lab's API server.
"""

import contextlib
import itertools
import json
import os
import secrets
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .cluster import Lab, _enter_network
from .node import Pod
from .simulated import SimulatedNode
from .tools import Arg, Json, require_tool, run, wait_until

NODE_ADDRESS, FAR_ADDRESS, FAR_ADDRESS_6 = "10.2.0.2", "10.3.0.2", "fd00:3::2"


class Namespace:
    """A network namespace, which lasts until close() and the end of the processes started in it."""

    def __init__(self) -> None:
        self._holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        self._processes = [self._holder]
        self.pid = self._holder.pid
        self._path = f"/proc/{self.pid}/ns/net"
        wait_until(lambda: os.readlink(self._path) != os.readlink("/proc/thread-self/ns/net"), "a namespace",
                   interval=0.002)
        with self.entered():
            for key, value in (("ipv4/ip_forward", 1), ("ipv6/conf/all/forwarding", 1),
                               ("ipv6/conf/default/accept_dad", 0)):
                Path("/proc/sys/net", key).write_text(str(value))
        self.ip("link set lo up")

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets opened and processes started by this thread in the with block are in it."""
        with open("/proc/thread-self/ns/net") as home, open(self._path) as there:
            _enter_network(there.fileno())
            try:
                yield
            finally:
                _enter_network(home.fileno())

    def run(self, *argv: Arg, **options: Any) -> str:
        with self.entered():
            return run(argv, **options).stdout

    def spawn(self, *argv: Arg, **options: Any) -> subprocess.Popen[bytes]:
        with self.entered():
            self._processes.append(subprocess.Popen([str(word) for word in argv], stdin=subprocess.DEVNULL, **options))
        return self._processes[-1]

    def ip(self, *commands: str) -> None:
        self.run("ip", "-batch", "-", input="\n".join(commands) + "\n")

    def tc(self, command: str) -> str:
        return self.run(require_tool("tc"), *command.split())

    def links(self) -> dict[str, Json]:
        return {link["ifname"]: link for link in json.loads(self.run("ip", "-json", "-stats", "link"))}

    def attach(self, link: str, network: int, host: int, gateway: int | None = None) -> None:
        """Brings a link up as 10.NETWORK.0.HOST, perhaps with a default route."""
        routes = [f"route add default via {prefix}{gateway}" for prefix in (f"10.{network}.0.", f"fd00:{network}::")]
        self.ip(f"address add 10.{network}.0.{host}/24 dev {link}", f"address add fd00:{network}::{host}/64 dev {link}",
                f"link set {link} up", *(routes if gateway else []))

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.communicate()


class _LabFromNode(Lab):
    """The lab, for those who reach it from the node."""

    def __init__(self, lab: Lab, node: Namespace) -> None:
        super().__init__(lab.dir)
        self._node = node

    @contextlib.contextmanager
    def network(self) -> Iterator[None]:
        with self._node.entered():
            yield


class WiredNode(SimulatedNode):
    """Its agents run in `net`, as with hostNetwork, and each pod that has no hostNetwork gets a veth on a bridge."""

    def __init__(self, lab: Lab) -> None:
        self.net, self.switch, self.far = Namespace(), Namespace(), Namespace()
        self._pod_nets: dict[str, Namespace] = {}
        self._hosts: dict[str, int] = {}
        self._join(lab)
        self.net.ip(f"link add eth0 numtxqueues 4 numrxqueues 4 type veth peer port0 netns {self.switch.pid}",
                    "link add cni0 address 02:00:00:00:00:01 type bridge")
        self.switch.ip(f"link add port1 type veth peer eth0 netns {self.far.pid}")
        self.switch.attach("port0", 2, 1, gateway=2)
        self.switch.attach("port1", 3, 1)
        self.far.attach("eth0", 3, 2, gateway=1)
        self.net.attach("eth0", 2, 2, gateway=1)
        self.net.attach("cni0", 1, 1)
        super().__init__(_LabFromNode(lab, self.net))

    def _join(self, lab: Lab) -> None:
        name, prefix = f"node{secrets.token_hex(4)}", f"100.{64 + secrets.randbelow(64)}.{secrets.randbelow(256)}"
        with lab.network():
            run(["ip", "-batch", "-"], input=f"link add {name} up type veth peer api netns {self.net.pid}\n"
                                             f"address add {prefix}.1/30 dev {name}\n")
        self.net.ip(f"address add {prefix}.2/30 dev api", "link set api up", f"route add {lab.address} via {prefix}.1")

    def limit_link(self, mbit: int, queue_ms: int) -> None:
        """Gives the link a speed, and a queue at each end, as a card and a switch's port have.

        HTB lets a large packet through whole, and then holds back the next for as long as a wire would be busy.
        """
        burst = max(1600, mbit * 50 // 8)  # 50 us, so that a late timer does not slow the link
        for side, link in ((self.net, "eth0"), (self.switch, "port0")):
            side.tc(f"qdisc add dev {link} root handle 1: htb default 1")
            side.tc(f"class add dev {link} classid 1:1 htb rate {mbit}mbit burst {burst} cburst {burst} quantum 65536")
            side.tc(f"qdisc add dev {link} parent 1:1 bfifo limit {mbit * queue_ms * 125}")

    def net_of(self, pod: Pod) -> Namespace:
        return self._pod_nets.get(pod.uid, self.net)

    def address_of(self, pod: Pod) -> str:
        return f"10.1.0.{self._hosts[pod.uid]}"

    def veth_of(self, pod: Pod) -> str:
        """The node's end. The next pod gets the name and the address of one that has gone."""
        return f"veth{self._hosts[pod.uid]}"

    def plug_in(self, pod: Pod) -> Pod:
        """What a network plugin does before the pod starts. start_pod() does it, unless it has been done."""
        host = self._hosts[pod.uid] = next(host for host in itertools.count(2) if host not in self._hosts.values())
        net = self._pod_nets[pod.uid] = Namespace()
        self.net.ip(f"link add veth{host} up master cni0 type veth peer eth0 netns {net.pid}")
        net.attach("eth0", 1, host, gateway=1)
        return pod

    def start_pod(self, pod: Pod) -> Pod:
        if pod.uid not in self._pod_nets and not pod.get()["spec"].get("hostNetwork"):
            self.plug_in(pod)
        with self.net_of(pod).entered():
            return super().start_pod(pod)

    def spawn_in(self, pod: Pod, argv: Sequence[Arg], **options: Any) -> subprocess.Popen[Any]:
        cgroup = pod.container_cgroup()
        with self.net_of(pod).entered():
            return self.spawn(cgroup, argv, **options)

    def remove_pod(self, pod: Pod) -> None:
        super().remove_pod(pod)
        if pod.uid in self._pod_nets:
            self.net.ip(f"link delete {self.veth_of(pod)}")
            self._pod_nets.pop(pod.uid).close()
            del self._hosts[pod.uid]

    def __exit__(self, *details: object) -> None:
        with contextlib.ExitStack() as last_first:
            for net in (self.net, self.switch, self.far, *self._pod_nets.values()):
                last_first.callback(net.close)
            super().__exit__(*details)
