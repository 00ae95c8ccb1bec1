"""A scrape in Prometheus' text format."""

import json
import re

SAMPLE = re.compile(r"([\w:]+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")')


class Metrics:
    def __init__(self, text: str) -> None:
        self.text = text
        self.samples: list[tuple[str, dict[str, str], float]] = []
        for line in text.split("\n"):
            if line and not line.startswith("#"):
                match = SAMPLE.fullmatch(line)
                assert match, f"malformed sample: {line!r}"
                labels = {key: json.loads(value, strict=False) for key, value in LABEL.findall(match[2] or "")}
                self.samples.append((match[1], labels, float(match[3])))

    def select(self, name: str, /, **labels: str) -> list[tuple[dict[str, str], float]]:
        """The labels and value of each series that has at least these labels."""
        return [(has, value) for series, has, value in self.samples if series == name and labels.items() <= has.items()]

    def value(self, name: str, /, **labels: str) -> float:
        """The value of the one matching series; KeyError if there is none."""
        found = self.select(name, **labels)
        if not found:
            raise KeyError(f"{name}{labels}")
        assert len(found) == 1, f"{name}{labels} matches {found}"
        return found[0][1]

    def total(self, name: str, /, **labels: str) -> float:
        return sum(value for _, value in self.select(name, **labels))
