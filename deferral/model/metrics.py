"""A process's counters and histograms, in a form that heartbeats store and exporters read."""

import bisect
import json
from collections import Counter
from collections.abc import Iterator

# Upper bounds of the histogram buckets, in seconds. An overflow bucket follows the last.
BUCKET_BOUNDS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0)
DURATION_BOUNDS_SECONDS = (0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0)
# A process labels this many operator classes by name, and any further one as `OTHER_OPERATOR`.
MAX_OPERATOR_LABEL_COUNT, OTHER_OPERATOR = 100, "other"

type Labels = tuple[tuple[str, str], ...]


class Metrics:
    def __init__(self) -> None:
        self.counters: Counter[tuple[str, Labels]] = Counter()
        # name: the count in each bucket, then the sum of the observations
        self.histograms: dict[str, list[float]] = {}
        self.durations: dict[str, list[float]] = {}  # a histogram for each operator label
        self._operator_labels: set[str] = set()

    def increment_counter(self, name: str, amount: int = 1, /, **labels: str) -> None:
        self.counters[name, tuple(labels.items())] += amount

    def record_observation(self, name: str, seconds: float) -> None:
        if (histogram := self.histograms.get(name)) is None:
            histogram = self.histograms.setdefault(name, [0] * (len(BUCKET_BOUNDS_SECONDS) + 2))
        histogram[bisect.bisect_left(BUCKET_BOUNDS_SECONDS, seconds)] += 1
        histogram[-1] += seconds

    def get_operator_label(self, operator: str) -> str:
        if len(self._operator_labels) < MAX_OPERATOR_LABEL_COUNT:
            self._operator_labels.add(operator)
        return operator if operator in self._operator_labels else OTHER_OPERATOR

    def record_durations(self, operator_label: str, durations_seconds: list[float]) -> None:
        histogram = self.durations.setdefault(operator_label, [0] * (len(DURATION_BOUNDS_SECONDS) + 2))
        for seconds in durations_seconds:
            histogram[bisect.bisect_left(DURATION_BOUNDS_SECONDS, seconds)] += 1
        histogram[-1] += sum(durations_seconds)

    def iter_samples(self) -> Iterator[tuple[str, dict[str, str], int]]:
        # Copied in one call, since an exporter reads from another thread.
        for (name, labels), value in dict.copy(self.counters).items():
            yield name, dict(labels), value

    def dumps(self) -> str:
        return json.dumps(
            {
                "counters": list(self.iter_samples()),
                "histograms": self.histograms,
                "durations": self.durations,
            }
        )

    @classmethod
    def loads(cls, text: str) -> Metrics:
        metrics, fields = cls(), json.loads(text)
        for name, labels, value in fields["counters"]:
            metrics.increment_counter(name, value, **labels)
        metrics.histograms, metrics.durations = fields["histograms"], fields.get("durations", {})
        return metrics
