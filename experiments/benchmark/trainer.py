"""A network with one hidden layer and many options, trained for a few steps. An option that is absent is off."""

from typing import Any

import numpy as np

from evolve.evaluators.warp import Floats

Options = dict[str, Any]

_STEPS = 80


def predict(options: Options, x: Floats, y: Floats, test: Floats, classifies: bool, rng: np.random.Generator) -> Floats:
    """Train on `x` and `y`, and return the outputs for `test`."""
    both = np.vstack([x, test])[:, : int(options["inputs"])]
    if "scaled" in options:
        both = (both - both.mean(axis=0)) / both.std(axis=0)
    both = both * options.get("gain", 1)
    features = np.hstack([both, *[0.3 * both**2] * ("squares" in options), np.ones((len(both), 1))])
    network = _Network(options, features.shape[1], y.shape[1], classifies, rng)
    _train(network, options, features[: len(x)], y, rng)
    outputs = network.forward(features[len(x) :])[0]
    if share := options.get("neighbours"):
        known = both[:200]
        nearest = np.argpartition((known**2).sum(axis=1) - 2 * both[len(x) :] @ known.T, 5, axis=1)[:, :5]
        outputs = (1 - share) * outputs + share * y[nearest].mean(axis=1)
    return outputs


class _Network:
    """Its three matrices are views of the one vector `weights`. Without "skip", the third holds only the biases."""

    def __init__(self, options: Options, inputs: int, outputs: int, classifies: bool, rng: np.random.Generator) -> None:
        self._options, self._classifies = options, classifies
        self.width = int(options["width"])
        self.weights = np.zeros((inputs + outputs) * self.width + inputs * outputs)
        first, second, direct = np.split(self.weights, [inputs * self.width, (inputs + outputs) * self.width])
        if options["spread"] != "zero":
            first[:] = rng.normal(0, options["spread"], first.size)
            second[:] = rng.normal(0, options["spread"], second.size) * ("output" not in options)
        self._first, self._second = first.reshape(inputs, -1), second.reshape(-1, outputs)
        self._direct = direct.reshape(inputs, outputs)
        self._learns_directly = np.eye(inputs)[:, -1:] + ("skip" in options) > 0

    def forward(self, x: Floats, kept: Floats | float = 1.0) -> tuple[Floats, Floats, Floats]:
        """The outputs, the hidden units and their slopes."""
        hidden, slope = _activate(self._options.get("activation"), x @ self._first)
        outputs = (hidden * kept) @ self._second + x @ self._direct
        if self._classifies:
            outputs = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            outputs /= outputs.sum(axis=1, keepdims=True)
        return outputs, hidden * kept, slope * kept

    def gradient(self, x: Floats, y: Floats, kept: Floats) -> Floats:
        outputs, hidden, slope = self.forward(x, kept)
        error = (outputs - y) / len(x)
        parts = x.T @ (error @ self._second.T * slope), hidden.T @ error, x.T @ error * self._learns_directly
        return np.concatenate([part.ravel() for part in parts])


def _activate(kind: str | None, x: Floats) -> tuple[Floats, Floats]:
    if kind == "relu":
        return np.maximum(x, 0), (x > 0).astype(float)
    y = 1 / (1 + np.exp(-x)) if kind == "logistic" else np.tanh(x)
    return y, y * (1 - y) if kind == "logistic" else 1 - y * y


def _train(network: _Network, options: Options, x: Floats, y: Floats, rng: np.random.Generator) -> None:
    rows, dropout = rng.integers(len(x), size=(_STEPS, int(options["batch"]))), options.get("dropout", 0)
    batches = x[rows] + (rng.normal(0, options["jitter"], x[rows].shape) if "jitter" in options else 0)
    if "mirror" in options:
        batches[:, ::4, :-1] = batches[:, ::4, -2::-1]
    kept = (rng.random((*rows.shape, network.width)) >= dropout) / (1 - dropout)
    velocity = power = np.zeros_like(network.weights)
    average = network.weights.copy()
    for done in range(_STEPS):
        step = network.gradient(batches[done], y[rows[done]], kept[done])
        if "clip" in options:
            step *= min(1, options["clip"] / (np.sqrt(step @ step) + 1e-12))
        if "step" in options:
            power = 0.9 * power + 0.1 * step**2
            step = 0.3 * (step / (np.sqrt(power) + 1e-6) if options["step"] == "rms" else np.sign(step))
        velocity = options.get("momentum", 0) * velocity + step + options.get("decay", 0) * network.weights
        schedule = (1 - done / _STEPS * ("anneal" in options)) * (min(1, (done + 1) / 20) if "warm" in options else 1)
        network.weights -= options["rate"] * schedule * velocity
        average += 0.12 * (network.weights - average)
    if "average" in options:
        network.weights[:] = average
