"""Every sampling callback. One that is listed here meets every test in this folder."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import norm

import curriculum_fa as cfa


class Method(NamedTuple):
    make: Callable  # (scores, **options) -> callback
    # The weight that it must give, from (pos, rank within class, confidence); written apart from the package.
    density: Callable | None = None
    needs_losses: bool = False  # It refuses a loss with no value for each example
    skips: bool = False  # An epoch has fewer updates than batches


def gaussian(mu, sigma):
    return lambda pos, rank, confidence: norm.pdf(rank, mu(pos), sigma(pos))


def line(*points, at=(0, 1)):
    return lambda pos: np.interp(pos, at, points)


def with_scores(kind, *settings, **named):
    return lambda scores, **options: kind(scores, *settings, **named, **options)


def without_scores(kind, *settings, **named):
    return lambda scores, **options: kind(*settings, **named, **options)


def easy_then_hard(pos):
    return cfa.Uniform(0, 0.51) if pos < 0.5 else cfa.Uniform(0.51, 1)


DOMAINS = list("abb") * 16

METHODS = {
    "Vanilla": Method(without_scores(cfa.Vanilla), lambda pos, rank, confidence: np.ones(len(rank))),
    "Curriculum": Method(
        with_scores(cfa.Curriculum, easy_then_hard), lambda pos, rank, _: (rank < 0.51) == (pos < 0.5)
    ),
    "StandardCurriculum": Method(
        with_scores(cfa.StandardCurriculum, start=0.26, pace=0.9),
        lambda pos, rank, _: rank <= 0.26 + 0.74 * pos / 0.9,
    ),
    "StaticNormal": Method(with_scores(cfa.StaticNormal, 0.3, 0.2), gaussian(line(0.3, 0.3), line(0.2, 0.2))),
    "MovingNormal": Method(with_scores(cfa.MovingNormal, 0, 1, 0.2), gaussian(line(0, 1), line(0.2, 0.2))),
    "ExpandingNormal": Method(
        with_scores(cfa.ExpandingNormal, 0.2, 0.1, 0.7), gaussian(line(0.2, 0.2), line(0.1, 0.7))
    ),
    "MovingBackout": Method(
        with_scores(cfa.MovingBackout, 0, 1, 0.2, pace=0.5, backout=0.3),
        gaussian(line(0, 1, 0.3, at=(0, 0.5, 1)), line(0.2, 0.2)),
    ),
    "MovingThenUniform": Method(
        with_scores(cfa.MovingThenUniform, 0, 0.8, 0.2, pace=0.8),
        lambda pos, rank, _: norm.pdf(rank, pos, 0.2) if pos <= 0.8 else np.ones(len(rank)),
    ),
    "GeneralNormal": Method(
        with_scores(cfa.GeneralNormal, 0.1, 0.7, math.inf, math.inf, 0.1, 0.3, mu_pace=0.5),
        lambda pos, rank, _: norm.pdf(np.maximum(0, rank - min(0.7, 0.1 + 1.2 * pos)), 0, 0.1 + 0.2 * pos),
    ),
    "HardnessSampling": Method(with_scores(cfa.HardnessSampling), lambda pos, rank, confidence: confidence),
    "HardnessSplit": Method(
        with_scores(cfa.HardnessSplit, k=0.26),
        lambda pos, rank, confidence: np.where(rank <= 0.26, 1 - confidence, confidence),
    ),
    "SelfPaced": Method(without_scores(cfa.MovingNormal, cfa.SelfPaced()), needs_losses=True),
    "SelfPaced-recorded": Method(without_scores(cfa.MovingNormal, cfa.SelfPaced(0.2)), needs_losses=True),
    "TrainingDynamics": Method(
        without_scores(cfa.TrainingDynamics), lambda pos, rank, _: np.ones(len(rank)), needs_losses=True
    ),
    "SelectiveBackprop": Method(without_scores(cfa.SelectiveBackprop), needs_losses=True, skips=True),
    "SelectiveBackprop-stale": Method(
        without_scores(cfa.SelectiveBackprop, refresh_every=2), needs_losses=True, skips=True
    ),
    "ImportanceSampling": Method(without_scores(cfa.ImportanceSampling, 2), needs_losses=True, skips=True),
    "ImportanceSampling-reweighted": Method(
        without_scores(cfa.ImportanceSampling, 2, reweight=True, warmup=0.4, by="gradient"),
        needs_losses=True,
        skips=True,
    ),
    "InfoBatch": Method(without_scores(cfa.InfoBatch), needs_losses=True, skips=True),
    "AutoCurriculum": Method(without_scores(cfa.AutoCurriculum)),
    "AutoCurriculum-scores": Method(with_scores(cfa.AutoCurriculum)),
    "StartFromVocabulary": Method(without_scores(cfa.StartFromVocabulary, DOMAINS, "b"), skips=True),
    "DataSorting": Method(without_scores(cfa.DataSorting, DOMAINS, "b")),
    "AllToSpecific": Method(without_scores(cfa.AllToSpecific, DOMAINS, "b"), skips=True),
}
