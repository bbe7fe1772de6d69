"""Trains the classifier for a fixed number of steps and prints its accuracy. Ideas cannot change this file."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from train import Classifier

SEARCH_IMAGES = 1300  # the remaining 497 are held out
TRAINING_IMAGES = 200
TEST_IMAGES = 500
STEPS = 300
BATCH = 32
REPORT_EVERY = 30  # steps; this curve lets a hopeless execution be stopped early


def load_digits():
    # Importing scikit-learn would take several times as long as the training.
    package = Path(find_spec("sklearn").origin).parent
    table = np.loadtxt(package / "datasets" / "data" / "digits.csv.gz", delimiter=",")
    return table[:, :64].reshape(-1, 8, 8), table[:, 64].astype(int)


def accuracy(classifier, images, labels):
    predicted = np.asarray(classifier.predict(images))
    if predicted.shape != labels.shape:
        raise ValueError(f"predict must return one label for each image, not an array of shape {predicted.shape}")
    return float(np.mean(predicted == labels))


def score(seed, held_out=False):
    images, labels = load_digits()
    data_rng, model_rng = np.random.default_rng(seed).spawn(2)
    order = data_rng.permutation(SEARCH_IMAGES)
    training = order[:TRAINING_IMAGES]
    test = np.arange(SEARCH_IMAGES, len(labels)) if held_out else order[-TEST_IMAGES:]

    classifier = Classifier(model_rng)
    for step in range(STEPS):
        if step and step % REPORT_EVERY == 0:
            print(f"step {step}, accuracy {accuracy(classifier, images[test], labels[test])}")
        batch = data_rng.choice(training, BATCH)
        classifier.learn(images[batch], labels[batch], progress=step / STEPS)
    return accuracy(classifier, images[test], labels[test])


if __name__ == "__main__":
    print("accuracy:", score(int(os.environ.get("EVOLVE_SEED", "0")), held_out="--held-out" in sys.argv))
