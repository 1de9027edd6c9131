"""Statistics that the evaluations share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from sonolens.vision.geometry import Array

T = TypeVar("T")


def spread_over(items: Sequence[T], count: int) -> list[T]:
    return [items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


def interval(values: Sequence[float] | Array, digits: int = 3) -> str | None:
    """The median and the central 95%, as the screen paper gives them."""
    if not len(values):
        return None
    median, low, high = np.quantile(values, [0.5, 0.025, 0.975])
    return f"{median:.{digits}f} ({low:.{digits}f}, {high:.{digits}f})"


def bootstrapped(values: Array, statistic: Callable[[Array], Any]) -> str | None:
    """The screen paper's bootstrap: 1000 random subsets of 80%."""
    rng, count = np.random.default_rng(0), max(1, round(0.8 * len(values)))
    return interval([statistic(rng.choice(values, count, replace=False)) for _ in range(1000 * bool(len(values)))])


def count_of(flags: Sequence[Any] | Array) -> str:
    return f"{int(np.sum(flags))} of {len(flags)}"


def confusion(truth: Array, said: Array, labels: Sequence[Any]) -> dict[str, str]:
    """A row for each true class that occurs, with a count for each of `labels`."""
    rows = {
        str(row): [int(((truth == row) & (said == column)).sum()) for column in labels]
        for row in labels
        if row in truth
    }
    return {name: " ".join(f"{count:3}" for count in counts) for name, counts in rows.items()}


def balanced_accuracy(truth: Array, said: Array, least_cases: int = 1) -> float | None:
    recalls = [(said[truth == label] == label).mean() for label in set(truth) if (truth == label).sum() >= least_cases]
    return round(float(np.mean(recalls)), 3) if recalls else None


def class_report(truth: Array, said: Array, labels: Sequence[Any]) -> dict[str, str]:
    """Precision, recall, F1 and support."""
    report = {}
    for label in labels:
        hits, cases, calls = (
            int(each.sum()) for each in ((truth == label) & (said == label), truth == label, said == label)
        )
        report[str(label)] = (
            f"{hits / max(calls, 1):.2f} {hits / max(cases, 1):.2f} {2 * hits / max(cases + calls, 1):.2f} {cases}"
        )
    return report
