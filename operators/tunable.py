"""What a setting's name and value say about whether, and how far, it may be tuned."""

import re

from evolve.operators.literals import Literal


def _any_of(words: str) -> re.Pattern[str]:
    """Matches one of these patterns as whole words of a name that `_words` has split."""
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b")


_NEVER = _any_of(r"\w*seed\w* random.state version")
_WORK = _any_of(
    r"\w*steps \w*iters \w*iterations \w*epochs? batches \w*samples tokens examples episodes rounds passes trials "
    r"\w*starts (?:re)?tries runs loops cycles repeats attempts generations rollouts simulations updates evals "
    r"evaluations sweeps folds "
    r"estimators trees patience budget timeout deadline duration seconds secs minutes hours time.limit max.time "
    r"(?:train\w*|data\w*|sample|subset).(?:frac\w*|ratio|share|size)"
)
# These name an amount of work only if they count something: `step_size = 0.1` is a rate.
_COUNTED_WORK = _any_of(
    r"\w*step \w*iter \w*iteration \w*batch\w* bsz? \w*sample token round trial episode time accum\w* pop\w*size "
    r"pop population block.size (?:seq\w*|context|ctx).(?:len\w*|size) seqlen interval every workers threads jobs ^n$"
)
# Tolerances, indices, the first values of running totals, and names that say nothing.
_NO_SETTING = _any_of(
    r"eps\w* [ar]?tol tolerance axis axes ^dims?$ ndim index idx id port device classes best worst total count "
    r"^default$ ^value$ ^[ij]$"
)
_MAY_PASS_ONE = _any_of(r"lr learning.rate step.size scale std sigma temp\w* gain clip\w* norm mult\w*")


def refusal(number: Literal) -> str | None:
    """Why only the task's `[knobs]` can make a knob of this setting, whatever the idea's author declares."""
    words = _words(number.name)
    if _NEVER.search(words):
        return "it is a seed or a version"
    if _WORK.search(words) or (number.value % 1 == 0 and _COUNTED_WORK.search(words)):
        return "it is an amount of work, which only [knobs] in evolve.toml can open to tuning"
    return None


def is_plain(new: Literal, old: Literal | None) -> bool:
    """Whether a setting that nobody declared is clearly one to tune, and no switch, shape or derived constant."""
    if _NO_SETTING.search(_words(new.name)) or new.value == 0:
        return False
    if old:
        return not {old.value, new.value} <= {-1, 0, 1}
    if new.value % 1:
        return abs(new.value) > 1e-6 and any(map(_is_round, (new.value, 1 - new.value)))
    return 2 < abs(new.value) < 1e6 and not new.enclosed


def is_fraction(new: Literal, old: float) -> bool:
    """Whether it must stay between 0 and 1. Probabilities go by too many names to list, so the exceptions are."""
    return 0 < new.value < 1 and 0 <= old <= 1 and not _MAY_PASS_ONE.search(_words(new.name))


def _is_round(value: float) -> bool:
    """People choose 0.25 and 0.9995, and derive 1.7321."""
    return f"{float(f'{value:.3g}'):.9g}" == f"{value:.9g}"


def _words(name: str) -> str:
    """`maxIters`, `MAX_ITERS` and `max-iters` all become "max iters"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()
