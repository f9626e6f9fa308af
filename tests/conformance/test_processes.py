"""Processes"""

import numpy as np
import pytest
import torch
from processes import run_two_ranks

from .learners import BATCH, KINDS, WEIGHTS, N, plain_torch, rows
from .methods import METHODS
from .spying import SCORES, check_parts, spied_fit


def with_workers(loader, start, persistent):
    if loader == "torch":
        return plain_torch(num_workers=2, multiprocessing_context=start, persistent_workers=persistent)
    learn = rows()
    learn.dls.train = learn.dls.train.new(num_workers=2, persistent_workers=persistent)
    return learn


@pytest.fixture
def start_method():
    before = torch.multiprocessing.get_start_method()
    yield lambda start: torch.multiprocessing.set_start_method(start, force=True)
    torch.multiprocessing.set_start_method(before, force=True)


def check_workers(method, learn):
    batches = spied_fit(learn, method.make(SCORES, seed=0), 2).trained
    assert batches == spied_fit(rows(), method.make(SCORES, seed=0), 2).trained
    assert batches[0] != batches[1]


@pytest.mark.parametrize("loader", ["fastai", "torch", "torch, persistent"])
def test_forked_workers(method, loader, start_method):
    """Two forked workers give the batches that none do, and a new draw each epoch"""
    start_method("fork")
    check_workers(method, with_workers(loader[:5], "fork", "persistent" in loader))


# Each spawned worker imports fastai anew, so the quick run takes one method, and `make test-full` the rest.
@pytest.mark.parametrize(
    "method", [pytest.param(name, marks=() if name == "InfoBatch" else pytest.mark.slow) for name in METHODS]
)
@pytest.mark.parametrize("loader", ["fastai", "torch, persistent"])
def test_spawned_workers(method, loader, start_method):
    """So do two spawned workers"""
    start_method("spawn")
    check_workers(METHODS[method], with_workers(loader[:5], "spawn", "persistent" in loader))


def test_two_ranks(tmp_path):
    """Two processes under `distrib_ctx` share one draw, in order, and end with equal weights"""
    first, second = run_two_ranks("conformance.one_rank", tmp_path)
    assert len(first) == 2 * len(METHODS)
    for run in first:
        name, kind = run.split(" on ")
        method, ours, theirs = METHODS[name], first[run], second[run]
        assert ours["weights"] == theirs["weights"] and ours["counts"] == theirs["counts"], run
        steps = [
            [mine + other for mine, other in zip(*epochs, strict=True)]
            for epochs in zip(ours["trained"], theirs["trained"], strict=True)
        ]
        counts = np.array([np.bincount(sum(epoch, []), minlength=N) for epoch in steps])
        assert counts.sum(0).tolist() == ours["counts"] and counts.any(), run
        assert kind != "WeightedDL" or not counts[:, WEIGHTS == 0].any(), run
        assert {len(step) for epoch in steps for step in epoch} == {2 * BATCH} or method.skips, run
        if method.density:
            # Three draws to an epoch: each step follows its own position, on both ranks together.
            for epoch, positions in zip(steps, np.linspace(0, 1, 9).reshape(3, 3), strict=True):
                check_parts(method, epoch, positions, KINDS[kind])
    assert first["Vanilla on DataLoaders.from_dsets"]["counts"] == [3] * N
