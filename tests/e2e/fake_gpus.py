"""The fake NVML of tests/fakes, for a gleaner process to load as it would NVIDIA's."""

import json
import os

from labkit import REPO, require_tool
from labkit.tools import run

GIB = 1 << 30


class FakeGpus:
    def __init__(self, directory, count):
        run([require_tool("cc"), "-shared", "-fPIC", "-I", REPO / "src", REPO / "tests/fakes/nvml.c", "-ljansson",
             "-o", directory / "libnvidia-ml.so.1"])
        self.path = directory / "machine.json"
        self.env = {**os.environ, "LD_LIBRARY_PATH": str(directory), "FAKE_NVML": str(self.path)}
        self.cards = [{"uuid": f"GPU-{i}", "name": "NVIDIA A100 80GB", "minor": i, "bus": 0x3b + i, "memory": 80 * GIB,
                       "used": 20 * GIB, "busy": 40} for i in range(count)]
        self.machine = {"driver": "550.54", "cards": self.cards, "xids": []}
        self.save()

    def save(self):
        draft = self.path.with_suffix(".new")
        draft.write_text(json.dumps(self.machine))
        draft.replace(self.path)

    def pci_bus(self):
        """A directory that can stand in for /sys/bus/pci, where koordlet looks for the cards."""
        bus = self.path.parent / "pci"
        for card in self.cards:
            address = f"0000:{card['bus']:02x}:00.0"
            device = self.path.parent / "devices/pci0000:3a" / address
            device.mkdir(parents=True)
            for name, value in (("vendor", "0x10de"), ("class", "0x030200"), ("numa_node", "0")):
                (device / name).write_text(f"{value}\n")
            for listing in ("devices", "drivers/nvidia"):
                (bus / listing).mkdir(parents=True, exist_ok=True)
                (bus / listing / address).symlink_to(device)
        return bus

    def fault(self, card, code):
        self.machine["xids"].append({"card": card, "code": code})
        self.save()
