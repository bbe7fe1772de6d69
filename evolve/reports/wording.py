"""Figures and findings in words, the same on the terminal, in a graph and in a commit message."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from evolve.core.records import BASELINE
from evolve.core.text import one_line


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.5g}"


def signed(value: float | None) -> str:
    return "-" if value is None else f"{value + 0.0:+.4g}"


def span(interval: Sequence[float] | None) -> str:
    return " to ".join(map(signed, interval)) if interval else "-"


def rounded(value: float | None, interval: Sequence[float] | None) -> tuple[str, str]:
    """A value and its interval for a table, without the digits that the interval's width makes meaningless."""
    if value is None or not interval or not 1e-4 <= (reach := (interval[1] - interval[0]) / 2) < 1e6:
        return signed(value), span(interval)
    places = max(0, 1 - math.floor(math.log10(reach)))

    def shown(number: float) -> str:
        """A number that would round to zero keeps one digit, since its sign matters to the reader."""
        if abs(number) < reach / 1000:
            return "0"
        return f"{number:+.{places}f}" if round(number, places) else f"{number:+.1g}"

    return shown(value), " to ".join(map(shown, interval))


def measured(value: float, interval: Sequence[float] | None) -> str:
    return signed(value) + (f" (95% interval {span(interval)})" if interval else "")


def values(named: Mapping[str, float]) -> str:
    return ", ".join(f"{one_line(name)} = {figure(value)}" for name, value in named.items())


def effect(idea: Mapping[str, Any]) -> str:
    """A phrase for an idea's effect and its interval, which also says how they were found."""
    if idea.get("first_change") is not None:
        return f"entangled with other ideas; {signed(idea['first_change'])} in the one execution that first tried it"
    if idea["effect"] is None:
        return "entangled with other ideas, so it has no number" if idea["basis"] == "entangled" else "not measured"
    basis = "measured by ablation" if idea["basis"] == "ablated" else "estimated from the search"
    return f"{measured(idea['effect'], idea['interval'])}, {basis}"


def comparison(metric: str, figures: Mapping[str, Any], baseline: float | None) -> str:
    """A phrase that sets the `score`, `gain` and `interval` of `figures` against the baseline's score."""
    scores = f"{one_line(metric)} {figure(figures['score'])} against the baseline's {figure(baseline)}"
    low, high = sorted((figures["score"], baseline or 0))
    if low > 0 and 2 <= high / low < 1e6:
        scores += f" ({high / low:,.1f} times {'lower' if high == baseline else 'higher'})"
    return f"{scores}, a gain of {measured(figures['gain'], figures['interval'])}"


def finding(summary: Mapping[str, Any]) -> str:
    """What a run has shown of its best candidate."""
    best, metric = summary["best"], one_line(summary["metric"])
    if best["candidate"] == BASELINE:
        score = "" if summary["baseline"] is None else f", with {metric} {figure(summary['baseline'])}"
        return f"No gain was shown{' yet' * (best['gain'] is None)}: the best is the baseline{score}."
    fresh = "fresh repeat" if summary["manual"] else "fresh seed"
    if best["gain"] is None:
        lead = f"No gain was shown yet: {best['candidate']} leads, but was not measured on {fresh}s."
        if best["estimate"] is None:
            return lead
        scores = f"{figure(best['estimate'])}, against the baseline's {figure(summary['baseline'])}"
        return f"{lead} The search estimates its {metric} at {scores}."
    evidence = f"on {count(best['seeds'], fresh)}, {comparison(metric, best, summary['baseline'])}"
    if best["confirmed"]:
        return f"The gain is confirmed: {evidence}."
    return f"No gain was shown: {evidence}{', which may be luck' * (best['gain'] > 0)}."
