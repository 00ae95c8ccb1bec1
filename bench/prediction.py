#!/usr/bin/python3
"""Evictions and harvested core-hours on a made-up daily load, with each memoryOffer. It runs in simulated time."""

import argparse
import statistics
import subprocess

from labkit import REPO
from labkit.measure import print_table

REPLAY = REPO / "build/bench/daily_replay"
# The services' curve, how batch pods arrive, and a job's median minutes: see daily_replay.c.
SCENES = [("gradual", "spaced", 60), ("gradual", "spaced", 240), ("sharp", "spaced", 15), ("sharp", "spaced", 60),
          ("sharp", "spaced", 240), ("random", "spaced", 60), ("gradual", "queued", 60), ("sharp", "queued", 60)]
OFFERS = {"usage": "usage", "60": "lookAhead, 60 min", "240": "lookAhead, 240 min", "peak": "peak"}


def cell(curve: str, arrivals: str, minutes: int, offer: str, seeds: int) -> str:
    runs = [subprocess.check_output([REPLAY, curve, arrivals, str(minutes), offer, str(seed)], text=True).split()
            for seed in range(seeds)]
    evictions, ran, finished = (statistics.mean(map(float, column)) for column in zip(*runs))
    return f"{evictions:.{1 if evictions < 100 else 0}f} / {ran:.0f} / {finished:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, choices=range(1, 101), metavar="N")
    args = parser.parse_args()
    print(f"A day's evictions / core-hours run / core-hours of jobs that were not evicted; {args.seeds} seeds.\n")
    print_table(["Curve", "Pods", "Job, min", *OFFERS.values()],
                [[*map(str, scene), *(cell(*scene, offer, args.seeds) for offer in OFFERS)] for scene in SCENES])


if __name__ == "__main__":
    main()
