"""`gleaner fit` against the real kube-scheduler, on seeded scenarios.

The families take the seeds in turn. FIT_SEEDS=0:1000 runs more than the usual few dozen, and
FIT_FAMILIES=volumes FIT_SEEDS=17:18 runs one again. FIT_KEEP=DIR saves Gleaner's input for each disagreement."""

import collections
import concurrent.futures
import contextlib
import importlib
import json
import os
import shutil
from pathlib import Path

import pytest

from fit_lab import scheduling_lab
from fit_scenarios import PRIORITY_CLASSES
from labkit import gleaner

FAMILIES = {path.stem.removeprefix("fit_scenarios").lstrip("_") or "base": importlib.import_module(path.stem).FAMILY
            for path in sorted(Path(__file__).parent.glob("fit_scenarios*.py"))}
CHOSEN = os.environ.get("FIT_FAMILIES", ",".join(FAMILIES)).split(",")
SEEDS = range(*map(int, os.environ.get("FIT_SEEDS", "0:40").split(":")))
BATCH = 40
ENOUGH_FOR_SHARES = 30


def family_of(seed):
    return CHOSEN[seed % len(CHOSEN)]


@pytest.fixture
def api(sanitizer_reports):
    def needed(what):
        return sorted({name for family in FAMILIES.values() for name in getattr(family, what)})

    with scheduling_lab(needed("GATES"), needed("APIS"), needed("CONTROLLERS")) as api:
        for priority_class in PRIORITY_CLASSES:
            api.create(priority_class)
        yield api


def ask_gleaner(api, scenarios, directory):
    snapshot, workloads, answers = directory / "snapshot.json", directory / "workloads.json", {}
    snapshot.write_text(json.dumps(api.snapshot()))
    for flags in {tuple(each.flags) for each in scenarios}:
        items = [obj for each in scenarios if tuple(each.flags) == flags for obj in each.manifest()]
        workloads.write_text(json.dumps({"kind": "List", "items": items}))
        result = gleaner("fit", "-f", workloads, "--snapshot", f"lab={snapshot}", "-o", "json", *flags, status=None)
        assert result.returncode in (0, 1, 3), result.stderr
        answers |= {each["name"]: each["clusters"][0] for each in json.loads(result.stdout)["workloads"]}
    return [answers[each.name] for each in scenarios]


def ask_scheduler(api, scenario, answer):
    """The truth, and what Gleaner got wrong. A scenario that gets stuck is a fault too, and spoils no other."""
    try:
        with contextlib.ExitStack() as stack:
            for collection, react in scenario.controllers(api).items():
                stack.enter_context(api.controller(collection, react))
            truth = scenario.ask_scheduler(api, answer)
    except (OSError, AssertionError) as error:
        return None, f"no verdict ({error!r})"
    return truth, scenario.disagreement(answer, truth)


def keep(scenario, directory):
    if os.environ.get("FIT_KEEP"):
        kept = Path(os.environ["FIT_KEEP"], scenario.name)
        kept.mkdir(parents=True, exist_ok=True)
        shutil.copy(directory / "snapshot.json", kept)
        (kept / "workload.json").write_text(json.dumps({"kind": "List", "items": scenario.manifest()}, indent=1))


def run_batch(api, seeds, directory):
    """Gives each seed with its scenario, Gleaner's answer, the truth and the disagreement."""
    scenarios = [FAMILIES[family_of(seed)](seed) for seed in seeds]
    with concurrent.futures.ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda each: each.add_nodes(api), scenarios))
        list(pool.map(lambda each: each.set_up(api), scenarios))
        api.catch_up(f"set-up-{seeds[0]}")
        list(pool.map(lambda each: each.settle(api), scenarios))
        list(pool.map(lambda name: FAMILIES[name].catch_up(api, f"{name}-{seeds[0]}"), set(map(family_of, seeds))))
        answers = ask_gleaner(api, scenarios, directory)
        results = list(pool.map(lambda each, answer: ask_scheduler(api, each, answer), scenarios, answers))
        list(pool.map(lambda each: each.clear(api), scenarios))
    api.wipe()
    return zip(seeds, scenarios, answers, *zip(*results))


@pytest.fixture
def batches(api, tmp_path):
    with contextlib.closing(run_all(api, tmp_path)) as results:
        yield results


def run_all(api, directory):
    by_gates = collections.defaultdict(list)
    for seed in SEEDS:
        by_gates[frozenset(FAMILIES[family_of(seed)].GATES)].append(seed)
    for gates, seeds in by_gates.items():
        with api.scheduler(gates):
            for start in range(0, len(seeds), BATCH):
                yield run_batch(api, seeds[start:start + BATCH], directory)


def test_counts_agree_with_kube_scheduler(batches, tmp_path):
    faults, seen = [], collections.defaultdict(collections.Counter)
    for batch in batches:
        for seed, scenario, answer, truth, wrong in batch:
            bound = truth.bound if truth else 0
            seen[family_of(seed)].update(scenario.seen + collections.Counter({
                "scenarios": 1, answer["accuracy"]: 1, "some fit": int(bound > 0), "replicas": bound}))
            if wrong:
                faults.append(f"FIT_FAMILIES={family_of(seed)} FIT_SEEDS={seed}:{seed + 1}: {wrong}: "
                              f"the scheduler says {truth}; we say {answer}")
                print(faults[-1])
                keep(scenario, tmp_path)
        print(f"{sum(each['scenarios'] for each in seen.values())} seeds: {len(faults)} disagreements", flush=True)
    for name, counts in seen.items():
        print(f"{name}: {dict(sorted(counts.items()))}")
    assert not faults, "\n\n".join(faults)
    # Upper bounds and zeros agree too easily. A few seeds cannot show a family's shares, so those are judged together.
    for key, share in (("exact", "EXACT_SHARE"), ("some fit", "FITTING_SHARE")):
        spare = {name: each[key] - getattr(FAMILIES[name], share) * each["scenarios"] for name, each in seen.items()}
        assert len(SEEDS) < ENOUGH_FOR_SHARES or sum(spare.values()) >= 0, (key, spare)
        assert all(spare[name] >= 0 for name in seen if seen[name]["scenarios"] >= ENOUGH_FOR_SHARES), (key, spare)
