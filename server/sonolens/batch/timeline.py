"""The Most Probable Timeline Plot of "Zoom is Meaningful", for each view, and each view's best frame."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
import cv2
from matplotlib.figure import Figure

from sonolens.batch.files import (
    SAMPLES_PER_S,
    for_each_file,
    list_inputs,
    printable,
    require_empty,
    sampled_results,
    write_csv,
)
from sonolens.media.photo import encode_png
from sonolens.options import Options
from sonolens.pipeline import Pipeline
from sonolens.result import Result

HOLD_S = 3.0
LONGEST_DOUBT_S = 1.0  # a view's run survives this long without its label
SPOILING_HINTS = {"blurred", "covered", "cut_off", "uncertain_corners"}
SAMPLE_COLUMNS = ("source", "time_s", "view", "rqz", "zoom_source", "confidence", "depth_cm")
PROBABLE_COLUMNS = ("view", "time_s", "rqz", "share", "clips", "from_ruler", "interesting")


@dataclass
class ViewHistory:
    """`votes[n]` counts the RQZ of every clip, n samples after the view came up in it."""

    votes: defaultdict[int, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    from_ruler: Counter[int] = field(default_factory=Counter)
    best: tuple[tuple[Any, ...], Result, Path] | None = None

    def add(self, sample: int, result: Result, source: Path) -> None:
        assert result.zoom
        self.votes[sample][result.zoom.rqz] += 1
        self.from_ruler[sample] += result.zoom.source == "ruler"
        if result.image is not None and not SPOILING_HINTS & set(result.hints):
            sharpness = cv2.Laplacian(cv2.resize(result.image, (640, 480)), cv2.CV_16S).std()
            rank = (-result.zoom.rqz, -round(result.zoom.depth_cm), sharpness)
            if self.best is None or rank > self.best[0]:
                self.best = rank, result, source

    def most_probable(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        for sample, votes in sorted(self.votes.items()):
            # A tie keeps the level that held before, and so makes no transition.
            rqz = max(sorted(votes), key=lambda level: (votes[level], bool(rows) and level == rows[-1]["rqz"]))
            clips = votes.total()
            shares = {"share": round(votes[rqz] / clips, 3), "from_ruler": round(self.from_ruler[sample] / clips, 3)}
            rows.append(
                {"time_s": round(sample / SAMPLES_PER_S, 3), "rqz": rqz, "clips": clips, "interesting": ""} | shares
            )
        for _, group in itertools.groupby(rows, lambda row: row["rqz"]):
            level = list(group)
            level[0]["interesting"] = "transition"
            for row in [row for row in level if row["time_s"] - level[0]["time_s"] >= HOLD_S - 0.01][:1]:
                row["interesting"] = "hold"
        rows[0]["interesting"] = "start"
        rows[-1]["interesting"] = f"{rows[-1]['interesting']} end".strip()
        return rows


def _plot(view: str, rows: list[dict[str, Any]], path: Path) -> None:
    figure = Figure((8, 3.6), 120, layout="constrained")
    axes = figure.subplots()
    times_s, levels = ([row[column] for row in rows] for column in ("time_s", "rqz"))
    axes.step(times_s, levels, where="post", color="#1f5f8b")
    axes.scatter(
        times_s, levels, [30 * row["share"] for row in rows], "#1f5f8b", label="Most probable (size: share of clips)"
    )
    points = [row for row in rows if row["interesting"]]
    axes.scatter(
        [row["time_s"] for row in points],
        [row["rqz"] for row in points],
        90,
        "none",
        marker="s",
        edgecolors="#1a9850",
        linewidths=2,
        label="Interesting point",
    )
    for row in points:
        axes.annotate(
            row["interesting"],
            (row["time_s"], row["rqz"]),
            (0, 10),
            textcoords="offset points",
            ha="center",
            fontsize=8,
        )
    from_ruler = sum(row["from_ruler"] * row["clips"] for row in rows) / sum(row["clips"] for row in rows)
    axes.set_title(
        f"{view}: {rows[0]['clips']} clip(s), {from_ruler:.0%} read from the ruler, the rest estimated",
        parse_math=False,
    )
    axes.set(
        xlabel="Seconds since the view came up",
        ylabel="RQZ (lower is more zoomed in)",
        yticks=range(5),
        ylim=(-0.4, 4.7),
    )
    axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path)


def _caption(view: str, result: Result, source: Path) -> str:
    assert result.zoom
    origin = "from the ruler" if result.zoom.source == "ruler" else "estimated"
    name = " ".join(printable(source.name).splitlines())
    zoom = f"RQZ {result.zoom.rqz}, {result.zoom.depth_cm:g} cm deep ({origin})"
    return f"{view} at {zoom}; {name} at {result.time_s:.1f} s\n"


def write_timelines(pipeline: Pipeline, inputs: Sequence[Path], out: Path, options: Options) -> int:
    """Returns how many files failed."""
    sources = list_inputs(inputs, out)
    require_empty(out)
    samples: list[dict[str, Any]] = []
    views: defaultdict[str, ViewHistory] = defaultdict(ViewHistory)

    def follow(source: Path) -> None:
        current, start_s, last_s = None, 0.0, 0.0
        for _, result in sampled_results(pipeline, source, options):
            time_s, label = result.time_s or 0.0, result.view and result.view.label
            zoom = result.zoom.model_dump() | {"zoom_source": result.zoom.source} if result.zoom else {}
            samples.append(zoom | {"source": printable(source), "time_s": time_s, "view": label})
            if isinstance(label, str):
                if label != current or time_s - last_s > LONGEST_DOUBT_S:
                    current, start_s = label, time_s
                last_s = time_s
                views[label].add(round((time_s - start_s) * SAMPLES_PER_S), result, source)

    failures = for_each_file(sources, follow)
    write_csv(out / "samples.csv", SAMPLE_COLUMNS, samples)
    probable = {view: history.most_probable() for view, history in sorted(views.items())}
    write_csv(
        out / "timelines.csv",
        PROBABLE_COLUMNS,
        (row | {"view": view} for view, rows in probable.items() for row in rows),
    )
    for view, rows in probable.items():
        stem = re.sub(r"[^\w-]", lambda unsafe: f"%{ord(unsafe[0]):02X}", view)  # a user's reader names the views
        _plot(view, rows, out / f"{stem}-timeline.png")
        if (best := views[view].best) and best[1].image is not None:
            (out / f"{stem}-best.png").write_bytes(encode_png(best[1].image))
            (out / f"{stem}-best.txt").write_text(_caption(view, *best[1:]), encoding="utf-8")
    click.echo(f"{len(samples)} sample(s); timelines for {', '.join(probable) or 'no view'} are in {out}.", err=True)
    return failures
