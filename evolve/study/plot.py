"""Draws the gap: for each metric, the sources' means before and after, and below them every idea."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from evolve.core.text import one_line
from evolve.errors import InputError
from evolve.study import statistics
from evolve.study.gap import Group, Groups

FORMATS = ("png", "svg", "pdf")
MAX_METRICS = 12


def plot(groups: Groups, path: Path) -> bytes:
    """The picture, in the format that the path's ending names."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise InputError(f"The plot's file must end in .png, .svg or .pdf, and {path} does not.")
    paired = {metric: {s: ideas for s, ideas in sources.items() if ideas.pairs} for metric, sources in groups.items()}
    drawn = {metric: sources for metric, sources in paired.items() if sources}
    if not drawn:
        raise InputError("There is nothing to plot: no idea has a figure both before and after execution.")
    if len(drawn) > MAX_METRICS:
        raise InputError(f"A plot holds at most {MAX_METRICS} metrics, and there are {len(drawn)}.")
    out = io.BytesIO()
    # Names are the user's text: a dollar sign must not start a formula, and a missing glyph is no news.
    with rc_context({"text.parse_math": False}), warnings.catch_warnings(action="ignore", category=UserWarning):
        _figure(drawn).savefig(out, format=kind, dpi=130)
    return out.getvalue()


def _figure(groups: Groups) -> Figure:
    names = sorted({source for sources in groups.values() for source in sources})
    colours = {source: f"C{place}" for place, source in enumerate(names)}
    figure = Figure(figsize=(max(5, 3.2 * len(groups)), 6.6), layout="constrained")
    grid = figure.subplots(2, len(groups), squeeze=False)
    for (metric, sources), top, bottom in zip(groups.items(), *grid, strict=True):
        top.set_title(one_line(metric, 36))
        _means(top, sources, colours)
        _ideas(bottom, sources, colours)
    grid[0][0].set_ylabel("mean, with its 95% interval")
    grid[1][0].set_ylabel("after execution")
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    keys = [Line2D([], [], color=colour, marker="o") for colour in colours.values()]
    figure.legend(keys, [one_line(name, 40) for name in names], loc="outside upper center", ncols=4, frameon=False)
    return figure


def _means(axes: Axes, sources: Mapping[str, Group], colours: Mapping[str, str]) -> None:
    for place, (source, ideas) in enumerate(sources.items()):
        stages = list(zip(*ideas.pairs, strict=True))
        means = [sum(stage) / len(stage) for stage in stages]
        reaches = [(high - low) / 2 for low, high in (statistics.mean_interval(stage) or (0, 0) for stage in stages)]
        shift = 0.1 * ((place + 0.5) / len(sources) - 0.5)
        axes.errorbar([shift, 1 + shift], means, reaches, color=colours[source], marker="o", capsize=3)
    axes.set_xticks([0, 1], ["before", "after"])
    axes.set_xlim(-0.3, 1.3)


def _ideas(axes: Axes, sources: Mapping[str, Group], colours: Mapping[str, str]) -> None:
    for source, ideas in sources.items():
        before, after = zip(*ideas.pairs, strict=True)
        axes.scatter(before, after, color=colours[source], alpha=0.7, s=22, linewidths=0)
    middle = sum(axes.get_xlim()) / 2
    axes.axline((middle, middle), slope=1, color="0.6", linestyle=":", linewidth=1)
    axes.set_xlabel("before execution")
