"""What `compare`, with a new store, costs beyond its fits."""

import tempfile
import time
from unittest.mock import patch

import numpy as np
import torch
from fastai.learner import Learner
from fastai.metrics import accuracy

from curriculum_fa import StaticNormal, Vanilla, compare, feature_scores, load_data, mlp
from curriculum_fa.experiment.budget import Budget

from .table import slow_down


def clocked(function, clock):
    """`function`, adding its CPU time to `clock[0]`."""

    def wrapper(*arguments, **options):
        start = time.process_time()
        try:
            return function(*arguments, **options)
        finally:
            clock[0] += time.process_time() - start

    return wrapper


def studies(arguments, repeats=6, epochs=10, seeds=5):
    """Against its own fits is steadier on a busy machine, and counts the budget callback as overhead too."""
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
                patch.object(Learner, "fit", clocked(Learner.fit, fits if function is study else [0])),
                patch.object(Budget, "__call__", clocked(Budget.__call__, budget)),
            ):
                clocked(function, clock)()
        rounds.append(plain + whole + fits + budget)
    plain, whole, fits, budget = np.array(rounds[1:]).T  # The first round warms up.
    size = f"{2 * seeds} fits of {plain.mean() / seeds / 2:.1f} s"
    yield slow_down("compare", "function", size, "a bare loop", whole, plain)
    yield slow_down("compare", "function", size, "its own fits", whole, fits - budget, most=1.03)
