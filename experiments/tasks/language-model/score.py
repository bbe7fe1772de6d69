"""Trains the model for a fixed number of steps and prints its bits per character. Ideas cannot change this file."""

import os
import re
import sys
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from train import LanguageModel

ALPHABET = b" abcdefghijklmnopqrstuvwxyz,.;'#"  # the last stands for every other character
WINDOW = 16
TEST_CHARACTERS = 6000
STEPS = 600
BATCH = 64
PROBES = 20
REPORT_EVERY = 60  # steps; this curve lets a hopeless execution be stopped early
REPORTED_CHARACTERS = 500


def load_parts():
    """Training, validation and held-out rows. A row is a window of symbols, oldest first, and then its target."""
    words = Path(__file__).with_name("opticks.txt").read_bytes().lower().replace(b"_", b"").split()
    text = re.sub(b"[^%s]" % ALPHABET, b"#", b" ".join(words))
    symbols = np.frombuffer(text.translate(bytes.maketrans(ALPHABET, bytes(range(len(ALPHABET))))), np.uint8)
    parts = np.split(symbols.astype(int), [-2 * TEST_CHARACTERS, -TEST_CHARACTERS])
    return [sliding_window_view(part, WINDOW + 1) for part in parts]


def checked_predictions(model, windows):
    """Each window holds the target of the one before it, so a model must predict a row as it does that row alone."""
    probes = np.linspace(0, len(windows) - 1, PROBES, dtype=int)
    alone = np.concatenate([model.predict(windows[[probe]]) for probe in probes])
    together = np.asarray(model.predict(windows.copy()), dtype=float)
    if together.shape != (len(windows), len(ALPHABET)):
        raise ValueError(f"predict must return {len(ALPHABET)} probabilities a window, not the shape {together.shape}")
    if not (np.all(together >= 0) and np.allclose(together.sum(axis=1), 1, atol=1e-4)):
        raise ValueError("the probabilities are not normalised: each row must be non-negative and sum to 1")
    if not np.allclose(together[probes], alone, atol=1e-4):
        raise ValueError("the model is not causal: a window's probabilities depend on the other windows")
    return together / together.sum(axis=1, keepdims=True)


def bits(predicted, targets):
    return float(-np.log2(predicted[np.arange(len(targets)), targets]).mean())


def score(seed, held_out=False):
    training, validation, unseen = load_parts()
    data_rng, model_rng = np.random.default_rng(seed).spawn(2)

    # Progress is measured on training text, so that the model sees none of the text that scores it before the end.
    sample = training[:: len(training) // REPORTED_CHARACTERS]

    model = LanguageModel(len(ALPHABET), model_rng)
    for step, batch in enumerate(data_rng.choice(len(training), (STEPS, BATCH), replace=False)):
        if step and step % REPORT_EVERY == 0:
            so_far = bits(checked_predictions(model, sample[:, :-1]), sample[:, -1])
            print(f"step {step}, bits_per_character {so_far:.4f}")
        model.learn(training[batch, :-1], training[batch, -1], progress=step / STEPS)

    test = unseen if held_out else validation
    return bits(checked_predictions(model, test[:, :-1]), test[:, -1])


if __name__ == "__main__":
    print("bits_per_character:", score(int(os.environ.get("EVOLVE_SEED", "0")), held_out="--held-out" in sys.argv))
