"""What `compare` costs beyond its fits, and how often it declares a difference that is not there.

python benchmarks/compare.py
"""

import json
import platform
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from fastai.learner import Learner
from fastai.metrics import accuracy

from curriculum_fa import Comparison, StaticNormal, Vanilla, compare, feature_scores, load_data, mlp
from curriculum_fa.experiment.budget import Budget
from curriculum_fa.experiment.statistics import mean_and_error


def false_differences(methods, seeds, test_size=None, trials=1000):
    """Share of studies of equally good methods in which any is called better or worse."""
    rng = np.random.default_rng([methods, seeds])
    declared = []
    for _ in range(trials):
        shape = methods, seeds
        values = (
            rng.binomial(test_size, 0.9, shape) / test_size if test_size else rng.normal(0.9, 0.01, shape)
        )
        records = [
            dict(method=str(method), seed=seed, status="finished", test=None, curve=[{"accuracy": value}])
            for (method, seed), value in np.ndenumerate(values)
        ]
        verdicts = Comparison(records, "0", "accuracy", True).table()["verdict"]
        declared.append(verdicts.str.match("better|worse").any())
    return dict(
        methods=methods, seeds=seeds, test_size=test_size, trials=trials, rate=mean_and_error(declared)
    )


def timed(function, clock):
    """`function`, adding its CPU time to `clock[0]`."""

    def wrapper(*arguments, **options):
        start = time.process_time()
        try:
            return function(*arguments, **options)
        finally:
            clock[0] += time.process_time() - start

    return wrapper


def overhead(repeats=10, epochs=10, seeds=5):
    """The CPU time that `compare`, with a new store, adds to its fits, as a share of theirs.

    `side_by_side` sets it against a bare loop of the same fits. `accounted` is steadier on a busy machine:
    within each call, it is all the time spent outside the fits, plus that of the budget callback inside them.
    """
    digits = load_data("digits")
    dls, scores = digits.loaders(), feature_scores(digits.x.reshape(len(digits.y), -1), digits.y)

    def make_learner():
        return Learner(dls, mlp(dls.train_ds.shape, dls.c), metrics=accuracy)

    def bare():
        for seed in range(seeds):
            for callback in Vanilla(seed=seed), StaticNormal(scores, seed=seed):
                torch.manual_seed(seed)
                learn = make_learner()
                with learn.no_bar(), learn.no_logging():
                    learn.fit_one_cycle(epochs, cbs=callback)

    def study():
        with tempfile.TemporaryDirectory() as store:
            options = dict(controls=False, shorter=(), store=store)
            compare(make_learner, [StaticNormal(scores)], epochs, seeds, **options)

    rounds = []
    for repeat in range(repeats + 1):
        plain, whole, fits, budget = [0], [0], [0], [0]
        for function, clock in ((bare, plain), (study, whole))[:: (-1) ** repeat]:
            with (
                patch.object(Learner, "fit", timed(Learner.fit, fits if function is study else [0])),
                patch.object(Budget, "__call__", timed(Budget.__call__, budget)),
            ):
                timed(function, clock)()
        rounds.append(plain + whole + fits + budget)
    plain, whole, fits, budget = np.array(rounds[1:]).T  # The first round warms up.
    return dict(
        seconds_per_fit=plain.mean() / seeds / 2,
        repeats=repeats,
        side_by_side=mean_and_error(whole / plain - 1),
        accounted=mean_and_error(whole / (fits - budget) - 1),
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    results = {
        "hardware": f"{platform.machine()} CPU, one thread, torch {torch.__version__}",
        "pairs": "mean and standard error",
        "overhead": overhead(),
        "false_differences": [
            false_differences(*case) for case in [(2, 5), (5, 3), (5, 5), (10, 10), (5, 3, 100), (5, 5, 100)]
        ],
    }
    text = json.dumps(results, indent=1)
    (Path(__file__).parent / "results" / "compare.json").write_text(text + "\n")
    print(text)
