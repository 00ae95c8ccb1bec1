#!/usr/bin/python3
"""Evictions and harvested core-hours on a made-up daily load in simulated time, and the prediction's footprint."""

import argparse
import statistics
import subprocess

from footprint import SCRAPE_EVERY_S, fill, measure
from labkit import REPO, Lab, SimulatedNode
from labkit.measure import machine, print_table

REPLAY = REPO / "build/bench/daily_replay"
# The services' curve, how batch pods arrive, and a job's median minutes: see daily_replay.c.
SCENES = [("gradual", "spaced", 60), ("gradual", "spaced", 240), ("sharp", "spaced", 15), ("sharp", "spaced", 60),
          ("sharp", "spaced", 240), ("random", "spaced", 60), ("gradual", "queued", 60), ("sharp", "queued", 60)]
OFFERS = {"usage": "usage", "60": "lookAhead, 60 min", "240": "lookAhead, 240 min", "peak": "peak"}
PODS = 110
SCRAPES = 3
# More often than by default, so that a short run has its share of both.
OFTEN = {"trainingIntervalSeconds": 5, "checkpointIntervalSeconds": 15}


class NodeWithState(SimulatedNode):
    def flags(self) -> list[str]:
        return [*super().flags(), "--state-dir", str(self.dir)]


def cell(curve: str, arrivals: str, minutes: int, offer: str, seeds: int) -> str:
    runs = [subprocess.check_output([REPLAY, curve, arrivals, str(minutes), offer, str(seed)], text=True).split()
            for seed in range(seeds)]
    evictions, ran, finished = (statistics.mean(map(float, column)) for column in zip(*runs))
    return f"{evictions:.{1 if evictions < 100 else 0}f} / {ran:.0f} / {finished:.0f}"


def replay(seeds: int) -> None:
    print(f"A day's evictions / core-hours run / core-hours of jobs that were not evicted; {seeds} seeds.\n")
    print_table(["Curve", "Pods", "Job, min", *OFFERS.values()],
                [[*map(str, scene), *(cell(*scene, offer, seeds) for offer in OFFERS)] for scene in SCENES])


def footprint() -> None:
    print(f"\n{machine()}. {PODS} pods, means over {SCRAPES * SCRAPE_EVERY_S} s.\n")
    with Lab.up() as lab, NodeWithState(lab) as node:
        fill(node, PODS)
        rows = [[name, *measure(node, {"gleaner": {"prediction": {"enable": name == "on", **OFTEN}}}, SCRAPES)]
                for name in ("off", "on")]
    print_table(["Prediction", "Resident, MiB", "Anonymous, MiB", "Peak, MiB", "% of a core", "Series"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["replay", "footprint"])
    parser.add_argument("--seeds", type=int, default=3, choices=range(1, 101), metavar="N")
    args = parser.parse_args()
    if args.only != "footprint":
        replay(args.seeds)
    if args.only != "replay":
        footprint()


if __name__ == "__main__":
    main()
