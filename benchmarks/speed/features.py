"""`feature_scores` beside scikit-learn's cross-validated logistic regression, and beside the thesis's SVM."""

import tracemalloc
import warnings
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import curriculum_fa as cfa

from .table import row, speed_up, timed
from .transfer import NOISE, svm_scores

FOLDS, JOB = 5, "feature_scores"


@cache
def real_features(path, n=10_000):
    cifar = cfa.load_data("cifar10", path)
    x, y = cifar.x[-n:], cifar.y[-n:]
    return cfa.teacher_features(cfa.array_loaders(x, y, x[:2], y[:2]), "resnet18.a1_in1k", size=96), y


def simulated(path, n, classes):
    """Any number of rows that vary as ResNet-18's features of CIFAR-10 do, and their labels, some redrawn."""
    (real, labels), rng = real_features(path), np.random.default_rng(0)
    centres = np.array([real[labels == label].mean(0) for label in range(10)])
    deviations = real - centres[labels]
    if classes > 10:
        centres = real.mean(0) + 0.5 * deviations[:classes]
    x, y = np.empty((n, real.shape[1]), dtype=np.float32), rng.permutation(n) % classes
    for rows in np.array_split(np.arange(n), -(-n // 10_000)):
        first, second = deviations[rng.integers(len(real), size=(2, len(rows)))]
        x[rows] = centres[y[rows]] + (first + second) * 0.5**0.5
    return x, cfa.corrupt_arrays(np.zeros((n, 1)), y, "random", NOISE, seed=0)


def logistic_fold(x, y, train, test):
    with warnings.catch_warnings(action="ignore"):  # It stops at its default of 100 iterations
        return (
            -LogisticRegression()
            .fit(x[train], y[train])
            .predict_proba(x[test])[np.arange(len(test)), y[test]]
        )


def beside_logistic(arguments, n, classes, folds):
    """Each run times one of the rival's five folds, and counts it five times."""
    x, noisy = simulated(arguments.cifar10, n, classes)
    size, rival, runs = f"{n:,} × 512, {classes:,} classes", "logistic regression", []
    splits = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(x, noisy.y)
    tracemalloc.start()
    seconds, scores = timed(cfa.feature_scores, x, noisy.y)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    for seed, (train, test) in zip(range(folds), splits, strict=False):
        theirs, difficulty = timed(logistic_fold, x, noisy.y, train, test)
        ours, scores = timed(cfa.feature_scores, x, noisy.y, seed=seed)
        found = [roc_auc_score(noisy.bad[test], each) for each in (scores.difficulty[test], difficulty)]
        runs.append((ours, FOLDS * theirs, found[0] - found[1]))
    if runs:
        ours, theirs, gains = np.transpose(runs)
        yield speed_up(JOB, "function", size, rival, ours, theirs, least=4)
        yield row(f"{JOB}, wrong labels", "function", size, rival, gains, "AUROC more")
    yield row(f"{JOB}, peak memory", "function", size, "", peak, "MiB", seconds=seconds)


def features(arguments):
    rows = [
        *(
            each
            for n, folds in ((10**4, 5), (10**5, 3), (10**6, 2))
            for each in beside_logistic(arguments, n, 10, folds)
        )
    ]
    return sorted(rows, key=lambda each: each["job"])


def classes(arguments):
    """At a million rows a single fold of the rival's would take most of an hour."""
    return [*beside_logistic(arguments, 20_000, 1000, 2), *beside_logistic(arguments, 10**6, 1000, 0)]


def svm(arguments, n=3000):
    x, y = (part[:n] for part in real_features(arguments.cifar10))
    runs, size = [], f"{n:,} × 512, 10 classes"
    for seed in range(3):
        noisy = cfa.corrupt_arrays(x, y, "random", NOISE, seed=seed)
        (theirs, difficulty), (ours, scores) = (
            timed(svm_scores, x, noisy.y),
            timed(cfa.feature_scores, x, noisy.y),
        )
        runs.append(
            (ours, theirs, roc_auc_score(noisy.bad, scores.difficulty) - roc_auc_score(noisy.bad, difficulty))
        )
    ours, theirs, gains = np.transpose(runs)
    yield speed_up(JOB, "function", size, "an RBF SVM", ours, theirs, least=20)
    yield row(f"{JOB}, wrong labels", "function", size, "an RBF SVM", gains, "AUROC more", least=-0.01)
