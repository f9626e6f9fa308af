"""Data"""

import numpy as np
import pytest
import torch
from fastai.callback.data import PartialDL
from fastai.data.core import DataLoaders
from fastai.data.load import DataLoader, SkipItemException
from fastai.learner import Learner
from fastai.losses import CrossEntropyLossFlat
from torch.utils.data import TensorDataset

import curriculum_fa as cfa

from . import learners
from .learners import BATCH, KINDS, LABELS, N, rows
from .spying import SCORES, Spy, check_run, spied_fit


@pytest.mark.parametrize("name", KINDS)
def test_kind(method, name):
    """Each kind of data trains on what the schedule says, with a loader's own weights honoured"""
    kind = KINDS[name]
    learn, cb = kind.make(), method.make(SCORES, seed=0)
    check_run(method, cb, spied_fit(learn, cb, numbers=kind.numbers), kind=kind)
    assert np.isfinite(learn.recorder.values).all()


def test_text_keeps_its_length_bucketing(method):
    """Texts of like length still share a batch"""
    cb = method.make(SCORES, seed=0)
    spy = spied_fit(learners.text(), cb, numbers=learners.word_numbers)
    lengths = [1 + np.array(batch) * 7 % 24 for epoch in spy.trained for batch in epoch]
    padded = sum(len(batch) * batch.max() for batch in lengths) / sum(batch.sum() for batch in lengths)
    if isinstance(cb, cfa.SelectiveBackprop):
        # It joins runs from several batches, which can pad as much as chance. Only neighbours stay alike.
        gaps = np.concatenate([abs(np.diff(batch)) for batch in lengths])
        assert np.median(gaps) <= 3  # Random batches give 7
    else:
        assert padded < (1.55 if method.skips else 1.25)  # Random batches give 1.75


def test_batches_are_balanced(method):
    """Each batch of a pacing callback holds each class's share, or an equal one on request"""
    spies = [spied_fit(rows(), method.make(SCORES, seed=0, balance=way)) for way in ("share", "equal")]
    share, equal = [[LABELS[batch].sum() for epoch in spy.trained for batch in epoch] for spy in spies]
    assert (set(share), set(equal)) == ({2}, {4}) if method.density else np.mean(share) < np.mean(equal)


@pytest.mark.parametrize("drop_last", [True, False])
def test_an_epoch_keeps_its_steps(method, drop_last):
    """An epoch has the loader's own number of steps, or fewer for a method that skips"""
    partial = PartialDL(learners.datasets()[0], BATCH, partial_n=30, drop_last=drop_last, num_workers=0)
    for learn in (rows(bs=10, drop_last=drop_last), rows(partial)):
        steps = [len(epoch) for epoch in spied_fit(learn, method.make(SCORES, seed=0)).trained]
        assert max(steps) <= len(learn.dls.train) if method.skips else steps == [len(learn.dls.train)] * 3


def test_skipped_items(method):
    """Counts stay true when a transform skips examples"""

    def skip(item):
        if round(float(item[0][0]) * 64) % 10 == 5:
            raise SkipItemException
        return item

    cb = method.make(SCORES, seed=0)
    counts = spied_fit(rows(DataLoader(learners.datasets()[0], BATCH, after_item=skip)), cb).counts().sum(0)
    assert cb.counts.tolist() == counts.tolist() and counts.any() and not counts[5::10].any()


def test_fewer_examples_than_a_batch(method):
    """Fewer examples than a batch make one short batch an epoch"""
    learn = rows(bs=64)
    spy = spied_fit(learn, method.make(SCORES, seed=0))
    assert [len(epoch) for epoch in spy.trained] == [1, 1, 1]
    assert np.isfinite(learn.recorder.values).all()


def test_a_class_of_one(method):
    """A class with one example keeps its share"""
    dataset = TensorDataset(learners.datasets()[0].tensors[0], (torch.arange(N) == 7).long())
    dls = DataLoaders.from_dsets(dataset, dataset, bs=BATCH, num_workers=0)
    cb = method.make(SCORES, seed=0)
    counts = spied_fit(Learner(dls, learners.network(), CrossEntropyLossFlat()), cb).counts()
    assert counts[:, 7].tolist() == [1, 1, 1] if method.density else counts.sum() == cb.counts.sum() > 0


def test_scores_for_the_whole_table(method):
    """Scores for a whole table are matched by row label after a random split"""
    valid = np.random.default_rng(1).permutation(N + 8)[:8]
    train = np.setdiff1d(np.arange(N + 8), valid)
    difficulty = np.random.default_rng(2).random(N + 8)
    whole = cfa.Scores(difficulty, 1 - difficulty, items=learners.table().index)[::-1]
    runs = []
    for scores in (whole, cfa.Scores(difficulty[train], 1 - difficulty[train])):
        spy = Spy(KINDS["tabular"].numbers)
        learners.tabular(valid).fit(2, cbs=[method.make(scores, seed=0), spy])
        runs.append(spy.trained)
    assert runs[0] == runs[1]
