"""The learned proxy on real logs of ideas and outcomes."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from evolve.core.records import Trial
from evolve.evaluators.proxy.ranks import auc, spearman, standing
from evolve.study.logs import read_log
from evolve.study.proxy_check import WARM_UP, replay

# By name: who published the log, and the sign of a better score.
LOGS = {
    "karpathy_h100": ("karpathy", -1),
    "mlx_robust": ("karpathy", -1),
    "cifar10_hand": ("menzHSE", 1),
    "mol_smiles1": ("ewijaya", -1),
    "mol_smiles2": ("ewijaya", -1),
    "mol_nlp1": ("ewijaya", -1),
}


def measure_logs(folder: Path, shuffles: int) -> list[dict[str, Any]]:
    """`folder` holds `NAME.csv` for each of `LOGS`."""
    return [
        {"log": name, "source": source, **measure_log(read_log(folder / f"{name}.csv", sign).trials, shuffles)}
        for name, (source, sign) in LOGS.items()
    ]


def measure_log(trials: Sequence[Trial], shuffles: int) -> dict[str, Any]:
    ran = [trial for trial in trials if trial.change is not None]
    estimates, changes = replay(ran)
    standings = [estimate.standing for estimate in estimates]
    pairs = zip(estimates, changes, strict=True)
    return {
        "predictions": len(changes),
        "ridge": spearman(_ridge(ran), changes),
        "spearman": spearman(standings, changes),
        "shuffled": fmean(_shuffled(ran, seed) for seed in range(shuffles)),
        "in_units": spearman([estimate.effect for estimate in estimates], changes),
        "auc": auc(standings, [change > 0 for change in changes]),
        "auc_worst": auc(standings, list(standing(changes) > 0.25)),
        "within_spread": fmean(abs(estimate.effect - change) <= estimate.spread for estimate, change in pairs),
    }


def _shuffled(trials: Sequence[Trial], seed: int) -> float:
    texts = random.Random(seed).sample([trial.text for trial in trials], len(trials))
    estimates, changes = replay([replace(trial, text=text) for trial, text in zip(trials, texts, strict=True)])
    return spearman([estimate.standing for estimate in estimates], changes) or 0.0


def _ridge(trials: Sequence[Trial]) -> list[float]:
    """scikit-learn's ridge regression of the changes' ranks on TF-IDF, which the proxy should equal."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    texts, changes = [trial.text for trial in trials], [trial.change or 0.0 for trial in trials]
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), Ridge())
    return [
        float(model.fit(texts[:at], standing(changes[:at])).predict([texts[at]])[0])
        for at in range(WARM_UP, len(texts))
    ]
