"""Figures and findings in words, the same on the terminal, in a graph and in a commit message."""

import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from evolve.core.records import BASELINE, CRASHED
from evolve.core.text import one_line

PHASES = {
    "baseline": "measuring the unchanged program",
    "search": "trying and combining ideas",
    "confirmation": "measuring the best candidate against the baseline on fresh seeds",
    "held-out": "checking the gain on held-out data",
    "ablation": "taking the best candidate's ideas out, to measure each",
    "done": "storing the result",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float | None, noise: float | None = None) -> str:
    """With `noise`, it has only the digits that the noise leaves meaningful."""
    if value is not None and noise and math.isfinite(noise):
        return _to_places(value, _places(noise)).removeprefix("+") if abs(value) > noise else f"{value:.2g}"
    return "-" if value is None else f"{value:.5g}"


def signed(value: float | None) -> str:
    return "-" if value is None else f"{value + 0.0:+.4g}"


def duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def roughly(seconds: float) -> str:
    """A forecast of time, in the one unit that suits it."""
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def is_exact(interval: Sequence[float] | None) -> bool:
    """Whether an interval has no width, beyond the rounding of floats."""
    return interval is not None and math.isclose(*interval, rel_tol=1e-7, abs_tol=1e-13)


def span(interval: Sequence[float] | None) -> str:
    """An interval's ends, with enough digits to tell them apart."""
    if not interval or is_exact(interval):
        return "exact" if interval else "-"
    ends = ([f"{end + 0.0:+.{digits}g}" for end in interval] for digits in range(4, 10))
    return " to ".join(next(pair for pair in ends if pair[0] != pair[1]))


def reach(interval: Sequence[float] | None) -> float | None:
    """Half of an interval's width, or `None` if it has none."""
    return None if not interval or is_exact(interval) else (interval[1] - interval[0]) / 2


def _places(noise: float) -> int:
    """The decimal places that so much noise leaves meaningful: two of its own digits below 5, and otherwise one."""
    return -math.floor(math.log10(noise / 4.999))


def _to_places(value: float, places: int, padded: bool = False) -> str:
    """With a sign. A value that rounding changes keeps its trailing zeros, so that it does not look exact."""
    kept = round(value, places) + 0.0
    is_fixed = (padded or not math.isclose(kept, value)) and 0 <= places <= 6 and abs(kept) < 1e9
    return f"{kept:+.{places}f}" if is_fixed else f"{kept:+.9g}"


def rounded(value: float | None, interval: Sequence[float] | None, *, padded: bool = True) -> tuple[str, str]:
    """A value and its interval, without the digits that the interval's width makes meaningless.

    In a table they are `padded` with zeros to the same place.
    """
    if value is None or not interval or not (noise := reach(interval)) or noise == math.inf:
        return signed(value), span(interval)
    places = _places(noise)

    def shown(number: float) -> str:
        """A number that would round to zero keeps one digit, since its sign matters to the reader."""
        if abs(number) < noise / 1000:
            return "0"
        return _to_places(number, places, padded) if round(number, places) else f"{number:+.1g}"

    return shown(value), " to ".join(map(shown, interval))


def measured(value: float, interval: Sequence[float] | None) -> str:
    shown, ends = rounded(value, interval, padded=False)
    return f"{shown} (95% interval {ends})" if reach(interval) else shown


def values(named: Mapping[str, float]) -> str:
    return ", ".join(f"{one_line(name)} = {figure(value)}" for name, value in named.items())


def tuned(knobs: Mapping[str, float]) -> str:
    """Knob values with all their digits, as they stand in the code."""
    return ", ".join(f"{one_line(name)} = {value:.15g}" for name, value in knobs.items())


def titled(title: str, knobs: Mapping[str, float], limit: int | None = None) -> str:
    """A title with the values that really ran, since it may name others. `limit` shortens the title alone."""
    return one_line(title, limit) + (f" (tuned: {tuned(knobs)})" if knobs else "")


def shares(changes: Sequence[Mapping[str, Any]], noise: float | None = None) -> list[str]:
    """Each idea's share and then their sum, rounded so that they add up as shown.

    It is empty unless every idea has a share. `noise` is that of the sum.
    """
    parts = [change["share"] for change in changes]
    if not parts or None in parts:
        return []
    parts.append(math.fsum(parts))
    if not 1e-4 <= (largest := max(map(abs, parts))) < 1e6:
        return list(map(signed, parts))
    places = max(0, 2 - math.floor(math.log10(largest)))
    places = min(places, max(0, _places(noise / len(changes)))) if noise and math.isfinite(noise) else places
    units = _apportioned([part * 10**places for part in parts[:-1]])
    return [f"{each / 10**places:+.{places}f}" for each in (*units, sum(units))]


def _apportioned(parts: Sequence[float]) -> list[int]:
    """Whole numbers that add up to the rounded sum: those with the largest remainders are rounded up."""
    whole = [math.floor(part) for part in parts]
    by_remainder = sorted(range(len(parts)), key=lambda place: whole[place] - parts[place])
    for place in by_remainder[: round(math.fsum(parts)) - sum(whole)]:
        whole[place] += 1
    return whole


def total(best: Mapping[str, Any]) -> str:
    """What the shares add up to. Until a gain has been measured, they divide the search's estimate of it."""
    added = math.fsum(change["share"] or 0 for change in best["changes"])
    is_gain = best["gain"] is not None and math.isclose(added, best["gain"], rel_tol=1e-3)
    return "the gain" if is_gain else "the estimated gain"


def effect(idea: Mapping[str, Any]) -> str:
    """A phrase for an idea's effect and its interval, which also says how they were found."""
    if idea.get("first_change") is not None:
        return f"entangled with other ideas; {signed(idea['first_change'])} in the one execution that first tried it"
    if idea["effect"] is None:
        return "entangled with other ideas, so it has no number" if idea["basis"] == "entangled" else "not measured"
    basis = "measured by ablation" if idea["basis"] == "ablated" else "estimated from the search"
    where = "" if idea.get("in_winner", True) else " if added to the winner"
    where += f" in place of {' and '.join(idea['replaces'])}" if idea["replaces"] else ""
    return f"{measured(idea['effect'], idea['interval'])}{where}, {basis}"


def comparison(metric: str, figures: Mapping[str, Any], baseline: float | None) -> str:
    """A phrase that sets the `score`, `gain` and `interval` of `figures` against the baseline's score."""
    noise = reach(figures["interval"])
    scores = f"{one_line(metric)} {figure(figures['score'], noise)} against the baseline's {figure(baseline, noise)}"
    low, high = sorted((figures["score"], baseline or 0))
    if low > 0 and 2 <= high / low < 1e6:
        scores += f" ({high / low:,.1f} times {'lower' if high == baseline else 'higher'})"
    return f"{scores}, a gain of {measured(figures['gain'], figures['interval'])}"


def baseline_failed(summary: Mapping[str, Any]) -> bool:
    has_failure = bool(summary["by_status"].keys() & CRASHED)
    return has_failure and summary["baseline"] is None and summary["status"] not in ("running", "waiting")


def finding(summary: Mapping[str, Any]) -> str:
    """What a run has shown of its best candidate."""
    best, metric, noise = summary["best"], one_line(summary["metric"]), summary["noise"]
    if baseline_failed(summary):
        return "The baseline failed: the unchanged program gave no score, so no idea could be judged."
    if best["candidate"] == BASELINE:
        score = "" if summary["baseline"] is None else f", with {metric} {figure(summary['baseline'], noise)}"
        return f"No gain was shown{' yet' * (best['gain'] is None)}: the best is the baseline{score}."
    fresh = "fresh repeat" if summary["manual"] else "fresh seed"
    if best["gain"] is None:
        lead = f"No gain was shown yet: {best['candidate']} leads, but was not measured on {fresh}s."
        if best["estimate"] is None:
            return lead
        scores = f"{figure(best['estimate'], noise)}, against the baseline's {figure(summary['baseline'], noise)}"
        return f"{lead} The search estimates its {metric} at {scores}."
    evidence = f"on {count(best['seeds'], fresh)}, {comparison(metric, best, summary['baseline'])}"
    if best["confirmed"]:
        return f"The gain is confirmed: {evidence}.{_kind_of_evidence(summary)}"
    return f"No gain was shown: {evidence}{', which may be luck' * (best['gain'] > 0)}.{_kind_of_evidence(summary)}"


def _kind_of_evidence(summary: Mapping[str, Any]) -> str:
    """A further sentence, unless the evidence is the usual interval from paired seeds."""
    best = summary["best"]
    if is_exact(best["interval"]) and summary["noise"] == 0:
        return " The score is exact: it was repeated and did not vary, so the gain needs no interval."
    if best["earlier"]:
        dates = "date" if best["earlier"] > 1 else "dates"
        return f" The seeds are not paired: {best['earlier']:,} of the baseline's scores {dates} from the search."
    return " The gain was the same on every seed, which gives no interval." if is_exact(best["interval"]) else ""


def is_live(summary: Mapping[str, Any]) -> bool:
    return bool(summary["status"] == "running" or summary["phase"] == "ablation")


def statuses(summary: Mapping[str, Any]) -> dict[str, int]:
    """How many executions have each status, in a reader's words."""
    words = {"stopped": "stopped early", "running": "running" if summary["running"] else "cut off"}
    return {words.get(status, status): number for status, number in summary["by_status"].items()}


def carried_over(held_out: Mapping[str, Any] | None) -> str | None:
    """A sentence if the gain was also shown on held-out data. Any other outcome there is a caveat."""
    if not held_out or held_out["interval"][0] <= 0:
        return None
    return f"The gain carries over to held-out data: {comparison(held_out['metric'], held_out, held_out['baseline'])}."
