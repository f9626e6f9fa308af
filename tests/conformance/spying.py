"""Watches what a Learner really trains on, and checks it against what the method promises."""

from itertools import groupby

import numpy as np
from fastai.callback.core import Callback
from scipy.stats import rankdata

import curriculum_fa as cfa

from .learners import BATCH, KINDS, LABELS, N, first_column

DIFFICULTY = np.random.default_rng(0).permutation(N)
SCORES = cfa.Scores(DIFFICULTY, confidence=1 - (DIFFICULTY + 1) / (N + 1))


class Spy(Callback):
    order = -5  # Ahead of MixUp

    def __init__(self, numbers=first_column):
        self.numbers, self.trained, self.validated = numbers, [], []

    def before_train(self):
        self.trained.append([])

    def before_batch(self):
        self.current = None
        if self.training or self.numbers is first_column:
            self.current = [round(float(number)) for number in self.numbers(self.learn)]

    def after_batch(self):
        (self.trained[-1] if self.training else self.validated).append(self.current)

    def counts(self):
        """A row for each epoch, and a column for each example."""
        return np.array([np.bincount(sum(epoch, []), minlength=N) for epoch in self.trained])


def spied_fit(learn, cb, epochs=3, *company, fit="fit", numbers=first_column, **options):
    spy = Spy(numbers)
    with learn.no_bar(), learn.no_logging():
        getattr(learn, fit)(epochs, cbs=[cb, spy, *company], **options)
    return spy


def expected_counts(method, pos, kind=KINDS["DataLoaders.from_dsets"]):
    groups, expected = LABELS[:N] * kind.has_classes, np.zeros(N)
    for group in set(groups):
        own = groups == group
        density = method.density(pos, rankdata(DIFFICULTY[own]) / own.sum(), SCORES.confidence[own])
        expected[own] = own.sum() * density / density.sum()
    expected *= 1 if kind.weights is None else kind.weights
    return N * expected / expected.sum()


def check_run(method, cb, spy, positions=(0, 0.5, 1), kind=KINDS["DataLoaders.from_dsets"]):
    """The last epochs that `spy` saw are one run of `cb`, at `positions`."""
    counts = spy.counts()[-len(positions) :]
    assert len(counts) == len(positions) and counts.sum(1).min() > 0
    assert cb.counts.tolist() == counts.sum(0).tolist()
    assert cb.backward_passes == counts.sum() <= cb.forward_passes
    if kind.weights is not None:
        assert not counts[:, kind.weights == 0].any()
    if method.skips:
        assert counts.sum() < N * len(positions) or len(positions) < 3
    else:
        assert all([len(batch) for batch in epoch] == [BATCH] * (N // BATCH) for epoch in spy.trained)
    if method.density:
        for pos, drawn in zip(positions, counts, strict=True):
            assert abs(drawn - expected_counts(method, pos, kind)).max() < 1 - 1e-9


def check_parts(method, parts, positions, kind=KINDS["DataLoaders.from_dsets"]):
    """Each of an epoch's `parts` follows its own position. Neighbours that are alike share one draw."""
    planned = [tuple(expected_counts(method, pos, kind) / len(parts)) for pos in positions]
    for expected, run in groupby(zip(planned, parts, strict=True), key=lambda pair: pair[0]):
        drawn = [np.bincount(part, minlength=N) for _, part in run]
        assert abs(sum(drawn) - len(drawn) * np.array(expected)).max() < 1
